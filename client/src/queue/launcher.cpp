#include "client/src/queue/launcher.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <stoker/errors.hpp>
#include <system_error>
#include <vector>

#include "client/src/queue/connection.hpp"
#include "common/errors.hpp"
#include "common/paths.hpp"
#include "common/spawn.hpp"

namespace stoker::client {
namespace {

namespace fs = std::filesystem;
using common::Fd;
using proto::concat;

/// The child process that runs stokerd. It exits as soon as the daemon that it forks listens.
class Starter {
 public:
  Starter(std::string program, bool leave_when_idle, int errors) {
    std::vector<std::string> words{std::move(program), "--background"};
    if (leave_when_idle) words.emplace_back("--idle-exit=60");
    try {
      pid_ = common::spawn(words, {.environment = common::current_environment(),
                                   .descriptors = {std::nullopt, std::nullopt, errors}});
    } catch (const std::system_error& error) {
      throw DaemonUnavailable(proto::printable(concat("no daemon runs, and ", words[0],
                                                      " cannot be started: ", error.code().message(),
                                                      ". Set STOKER_DAEMON to stokerd's path.")));
    }
  }
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  ~Starter() {
    if (!ended()) common::kill_child(pid_, false);
  }

  /// A program that ignores SIGCHLD, or reaps every child, gets ECHILD here.
  bool ended() {
    if (pid_ != 0 && ::waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
    return pid_ == 0;
  }

 private:
  pid_t pid_ = 0;
};

}  // namespace

std::string find_daemon() {
  if (const auto chosen = common::environment("STOKER_DAEMON")) return *chosen;
  std::error_code ignored;
  std::vector<fs::path> folders;
  if (Dl_info library{}; ::dladdr(reinterpret_cast<void*>(&find_daemon), &library) != 0) {
    const fs::path file = fs::canonical(library.dli_fname, ignored);
    if (!file.empty()) folders = {file.parent_path() / STOKER_BIN_FROM_LIB, file.parent_path() / "bin"};
  }
  folders.push_back(fs::canonical("/proc/self/exe", ignored).parent_path());
  for (const fs::path& folder : folders) {
    if (const fs::path program = folder / "stokerd"; ::access(program.c_str(), X_OK) == 0) return program;
  }
  return "stokerd";
}

std::optional<std::string> launch_daemon(bool leave_when_idle, const Hooks& hooks) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) common::throw_errno("cannot start a daemon");
  const Fd reader(ends[0]);
  const Fd writer(ends[1]);
  Starter starter(find_daemon(), leave_when_idle, writer.get());
  for (Deadline deadline(kStartTimeout, hooks); !starter.ended(); ::poll(nullptr, 0, 1)) {
    if (!deadline.has_time_left())
      return concat("stokerd did not start within ", kStartTimeout.count(), " s");
  }
  std::string message(4096, '\0');
  message.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::read(reader.get(), message.data(), message.size()), 0)));
  if (message.ends_with('\n')) message.pop_back();
  return message.empty() ? std::nullopt : std::optional(message);
}

}  // namespace stoker::client
