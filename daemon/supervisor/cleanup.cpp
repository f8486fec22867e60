#include "daemon/supervisor/cleanup.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/fd.hpp"
#include "common/processes.hpp"
#include "common/spawn.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "daemon/worker/reaping.hpp"

namespace stoker::daemon {
namespace {

constexpr const char* kCleanupName = "stoker-cleanup";

sigset_t every_signal() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

/// A dying process's children get a new parent before its last thread has ended, but the process can be
/// reaped only after that.
/// If the workers were killed in between, the supervisor would reap one of them first, and blame it.
void wait_until_reapable(int pid) {
  const auto deadline = common::Clock::now() + kKillTimeout;
  while (common::thread_count(pid) > 1 && common::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void spawn_cleanup() {
  if (::fork() != 0) return;
  // In a process group of its own, it survives when the supervisor kills the template's group.
  ::setpgid(0, 0);
  const sigset_t signals = every_signal();
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  common::close_from(0);
  // The exec releases the copy of the supervisor's memory, in which other queues' rings are mapped.
  const std::vector<std::string> command{kCleanupName, kCleanupFlag};
  if (::chdir("/") == 0) ::execve("/proc/self/exe", common::pointers_to(command).data(), environ);
  ::_exit(127);
}

int run_cleanup() {
  // If a user ran this from a shell, it would kill the shell's session. Only spawn_cleanup blocks this
  // signal, so that shows who started the process.
  sigset_t blocked;
  ::sigprocmask(SIG_SETMASK, nullptr, &blocked);
  if (sigismember(&blocked, SIGRTMAX) != 1) return 2;
  ::prctl(PR_SET_NAME, kCleanupName);
  ::prctl(PR_SET_PDEATHSIG, SIGHUP);
  // The template leads the session, so its pid is the session's id. It is the parent until it dies.
  while (::getppid() == ::getsid(0)) ::sigwaitinfo(&blocked, nullptr);
  wait_until_reapable(::getsid(0));
  end_rest_of_session();
  remove_stale_openmp_marks();
  return 0;
}

}  // namespace stoker::daemon
