#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "common/errors.hpp"
#include "common/paths.hpp"
#include "daemon/supervisor/log.hpp"
#include "daemon/supervisor/server.hpp"
#include "daemon/worker/native_filler.hpp"
#include "daemon/worker/template.hpp"
#include "proto/version.hpp"

namespace stoker::daemon {
namespace {

/// Sheds what the daemon inherited by accident. A pipe that it kept open would never end for its reader.
void clean_slate() {
  common::close_from(3);
  while (common::Fd null{::open("/dev/null", O_RDWR)}) {
    if (null.get() > 2) break;
    null.release();
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // Each queue takes a few descriptors, and the usual soft limit is 1024.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

/// Forks. The parent leaves when the child writes to the pipe that this returns, or dies.
common::Fd go_to_background() {
  std::array<int, 2> ends{};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child < 0) common::throw_errno("cannot go into the background");
  ::close(ends[child == 0 ? 0 : 1]);
  if (char ready = 0; child > 0) ::_exit(::read(ends[0], &ready, 1) == 1 ? 0 : 1);
  ::setsid();
  return common::Fd(ends[1]);
}

void let_go_of_terminal() {
  const common::Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {0, 1, 2}) ::dup2(null.get(), fd);
  std::filesystem::current_path("/");
}

void supervise(bool background, const Server::Settings& settings) {
  clean_slate();
  common::Fd parent = background ? go_to_background() : common::Fd();
  Server server(common::socket_path(), settings);
  if (background) {
    log_to_file();
    let_go_of_terminal();
    common::write_all(parent.get(), "+");
    parent.reset();
  } else {
    log_to_terminal();
  }
  server.run();
}

}  // namespace
}  // namespace stoker::daemon

int main(int argc, char** argv) {
  using namespace stoker;
  if (argc == 2 && std::string_view(argv[1]) == daemon::kTemplateFlag) {
    return daemon::run_template(daemon::make_native_filler);
  }
  CLI::App app("Stoker's daemon. A loader starts one by itself where none runs.", "stokerd");
  app.set_version_flag("--version", proto::concat("stokerd ", proto::kVersion));
  app.footer("STOKER_SOCKET and STOKER_CACHE_DIR override where its socket and its cache are.");
  bool background = false;
  daemon::Server::Settings settings;
  app.add_flag("--background", background, "Return once it listens, and log to the cache directory");
  app.add_option_function<double>(
         "--idle-exit", [&](double seconds) { settings.idle_exit.emplace(seconds); },
         "Leave after this many seconds with no client")
      ->check(CLI::PositiveNumber);
  app.add_option_function<double>(
         "--stop-timeout", [&](double seconds) { settings.stop_timeout.emplace(seconds); },
         "After SIGTERM, kill the queues that are still open this many seconds later")
      ->check(CLI::NonNegativeNumber);
  try {
    app.parse(argc, argv);
    daemon::supervise(background, settings);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "stokerd: " << proto::printable(error.what()) << std::endl;
    return 1;
  }
}
