#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <csignal>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/paths.hpp"
#include "daemon/pipeline/describe.hpp"
#include "daemon/pipeline/native_filler.hpp"
#include "daemon/sources/shards/index/index_command.hpp"
#include "daemon/supervisor/cleanup.hpp"
#include "daemon/supervisor/log.hpp"
#include "daemon/supervisor/notify.hpp"
#include "daemon/supervisor/server.hpp"
#include "daemon/worker/template.hpp"
#include "proto/index_request.hpp"
#include "proto/op_traits.hpp"
#include "proto/version.hpp"

namespace stoker::daemon {
namespace {

/// Closes inherited descriptors, unblocks signals and raises the limit on open files. If the daemon kept an
/// inherited pipe open, the pipe's reader would never see its end.
void reset_inherited_state() {
  common::close_from(3);
  while (common::Fd null{::open("/dev/null", O_RDWR)}) {
    if (null.get() > 2) break;
    null.release();
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // Each queue takes a few descriptors.
  common::allow_many_descriptors();
}

/// Forks, and returns a pipe in the child. The parent exits when the child writes to that pipe or dies.
common::Fd go_to_background() {
  std::array<int, 2> ends{};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child < 0) common::throw_errno("cannot go into the background");
  ::close(ends[child == 0 ? 0 : 1]);
  if (char ready = 0; child > 0) {
    if (::read(ends[0], &ready, 1) == 1) ::_exit(0);
    // The pipe closes before the child has printed why it failed, so the parent waits for that.
    ::waitpid(child, nullptr, 0);
    ::_exit(1);
  }
  ::setsid();
  return common::Fd(ends[1]);
}

void detach_from_terminal() {
  const common::Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {0, 1, 2}) ::dup2(null.get(), fd);
  std::filesystem::current_path("/");
}

struct Options {
  bool background = false;
  Server::Settings server;
  std::optional<std::filesystem::path> log_file;
  LogLevel log_level = LogLevel::info;
};

/// `origin` is the option or the variable that gave the text.
[[noreturn]] void refuse_value(const std::string& origin, const std::string& wanted,
                               const std::string& text) {
  throw CLI::ValidationError(proto::concat(origin, " must be ", wanted, ", not \"", text, "\""));
}

LogLevel read_log_level(const std::string& origin, const std::string& text) {
  if (const auto level = log_level_named(text)) return *level;
  refuse_value(origin, log_level_names(), text);
}

common::Seconds read_seconds(const std::string& origin, const std::string& text, bool zero_allowed) {
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  const bool number = error == std::errc() && end == text.data() + text.size() && std::isfinite(seconds);
  if (number && (zero_allowed ? seconds >= 0 : seconds > 0)) return common::Seconds(seconds);
  refuse_value(origin, zero_allowed ? "a number of seconds, 0 or more" : "a number of seconds above 0", text);
}

std::uint64_t read_size(const std::string& origin, const std::string& text) {
  // A small number is far more likely to be meant as gigabytes.
  if (const auto bytes = proto::parse_bytes(text); bytes && *bytes >= 1U << 20U) return *bytes;
  refuse_value(origin, "a size such as 8GiB, from 1MiB up", text);
}

/// Throws CLI::ParseError, for --help and --version too.
Options read_options(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", proto::concat("stokerd ", proto::kVersion));
  app.footer("STOKER_SOCKET and STOKER_CACHE_DIR override where its socket and its cache are.");
  Options options;
  const auto add = [&](const std::string& name, const std::string& value, const std::string& help,
                       auto take) {
    return app
        .add_option_function<std::string>(
            name, [=](const std::string& text) { take(name, text); }, help)
        ->type_name(value);
  };
  app.add_flag("--background", options.background, "Return once it listens, and log to the cache directory");
  add("--idle-exit", "SECONDS", "Leave after this long with no client",
      [&](auto& name, auto& text) { options.server.idle_exit = read_seconds(name, text, false); });
  add("--stop-timeout", "SECONDS", "After SIGTERM, serve open queues for this long at most, then kill them",
      [&](auto& name, auto& text) { options.server.stop_timeout = read_seconds(name, text, true); });
  add("--log-file", "PATH", "Log to this file, which rotates", [&](auto& name, auto& text) {
    if (text.empty()) refuse_value(name, "a path", text);
    options.log_file = text;
  });
  const CLI::Option* level =
      add("--log-level", "LEVEL", log_level_names() + "; by default STOKER_LOG_LEVEL, or else info",
          [&](auto& name, auto& text) { options.log_level = read_log_level(name, text); });
  add("--max-ring-memory", "SIZE", "Cap the rings of all queues together; by default STOKER_MAX_RING_MEMORY",
      [&](auto& name, auto& text) { options.server.max_ring_bytes = read_size(name, text); });
  app.parse(argc, argv);
  if (const auto text = common::environment("STOKER_MAX_RING_MEMORY"); text && !options.server.max_ring_bytes)
    options.server.max_ring_bytes = read_size("STOKER_MAX_RING_MEMORY", *text);
  if (const auto text = common::environment("STOKER_LOG_LEVEL"); text && level->empty())
    options.log_level = read_log_level("STOKER_LOG_LEVEL", *text);
  // A daemon in the foreground belongs to a service or a user, so a client must not replace it. Nor may it
  // replace one with a memory cap, which the new daemon would lack.
  options.server.replaceable = options.background && !options.server.max_ring_bytes;
  return options;
}

void open_log(const Options& options) {
  if (!options.log_file)
    return (options.background ? log_to_cache_directory : log_to_standard_error)(options.log_level);
  try {
    log_to_file(*options.log_file, options.log_level);
  } catch (const std::exception& error) {
    throw std::runtime_error(proto::concat("--log-file: ", error.what()));
  }
}

void supervise(const Options& options) {
  reset_inherited_state();
  common::Fd parent = options.background ? go_to_background() : common::Fd();
  Server server(common::socket_path(), options.server);
  // The log is opened only after the socket, so that a daemon which loses the socket to another does not
  // touch that one's log.
  open_log(options);
  if (options.background) {
    // A daemon that a client starts has the trainer's NOTIFY_SOCKET, and must not speak for that service.
    ::unsetenv("NOTIFY_SOCKET");
    detach_from_terminal();
    common::write_all(parent.get(), "+");
    parent.reset();
  }
  notify_service_manager("READY=1");
  server.run();
  notify_service_manager("STOPPING=1");
}

}  // namespace
}  // namespace stoker::daemon

int main(int argc, char** argv) {
  using namespace stoker;
  if (argc == 2 && std::string_view(argv[1]) == daemon::kTemplateFlag) {
    return daemon::run_template(daemon::make_native_filler);
  }
  if (argc == 2 && std::string_view(argv[1]) == daemon::kCleanupFlag) return daemon::run_cleanup();
  if (argc == 2 && argv[1] == daemon::kDefinitionsFlag) return daemon::print_definitions();
  if (argc == 2 && argv[1] == proto::kTraitsFlag) return daemon::report_traits();
  if (argc == 2 && argv[1] == proto::kIndexFlag) return daemon::run_index_command();
  CLI::App app("Stoker's daemon. A loader starts one by itself where none runs.", "stokerd");
  try {
    daemon::supervise(daemon::read_options(app, argc, argv));
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    daemon::log_fatal(proto::concat(error.what(), ". See stokerd --help."));
    return 2;
  } catch (const std::exception& error) {
    daemon::log_fatal(error.what());
    return 1;
  }
}
