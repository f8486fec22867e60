#include "daemon/worker/reaping.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/errors.hpp"
#include "common/processes.hpp"
#include "daemon/worker/openmp_marks.hpp"

namespace stoker::daemon {

void kill_group(int pid) {
  STOKER_CHECK(pid > 1);
  ::kill(pid, SIGKILL);
  ::kill(-pid, SIGKILL);
}

bool kill_session(int session) {
  bool alive = false;
  for (const int pid : common::all_pids()) {
    if (pid == ::getpid() || ::getsid(pid) != session) continue;
    if (::kill(pid, SIGKILL) == 0 && common::is_alive(pid)) alive = true;
    remove_openmp_mark(pid);
  }
  return alive;
}

void end_rest_of_session() {
  const auto deadline = common::Clock::now() + kKillTimeout;
  // The session's id cannot be reused while this process is in the session.
  while (kill_session(::getsid(0)) && common::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

std::optional<proto::Exit> reap() {
  // The child is reaped last, because until then neither its pid nor its group's id can be reused.
  siginfo_t info{};
  if (::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  kill_group(info.si_pid);
  remove_openmp_mark(info.si_pid);
  int status = 0;
  rusage usage{};
  ::wait4(info.si_pid, &status, 0, &usage);
  proto::Exit exit = exit_from_status(info.si_pid, status);
  exit.peak_memory = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  return exit;
}

proto::Exit exit_from_status(int pid, int status) {
  return {.pid = pid,
          .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          .code = WIFEXITED(status) ? WEXITSTATUS(status) : 0};
}

}  // namespace stoker::daemon
