#include "daemon/worker/child_workers.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/errors.hpp"
#include "common/processes.hpp"
#include "common/spawn.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "daemon/worker/reaping.hpp"

namespace stoker::daemon {
namespace {

/// The time between two looks for a deadlock. Two looks must find it, and the third reports it with a stack.
constexpr int kLookMilliseconds = 40;

sigset_t child_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

}  // namespace

ChildWorkers::ChildWorkers(Report report) : report_(std::move(report)) {
  const sigset_t signals = child_signal();
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  child_signals_ =
      common::Fd::checked(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch the workers");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

ChildWorkers::~ChildWorkers() {
  for (const auto& [pid, worker] : workers_) kill_group(pid);
  const auto deadline = common::Clock::now() + kKillTimeout;
  for (reap_all(); !workers_.empty() && common::Clock::now() < deadline; reap_all()) {
    pollfd signalled{child_signals_.get(), POLLIN, 0};
    ::poll(&signalled, 1, kLookMilliseconds);
  }
  // Orphans come to this process. So if it has no child left, the session need not be searched.
  if (::waitpid(-1, nullptr, WNOHANG) >= 0) {
    end_rest_of_session();
    reap_all();
  }
  report_(proto::Exit{.pid = ::getpid()});
}

int ChildWorkers::fork(common::WorkerId id) {
  const pid_t parent = ::getpid();
  const pid_t pid = fork_surviving_job_signals();
  if (pid < 0) common::throw_errno("cannot start a worker");
  if (pid > 0) {
    workers_[pid] = {id};
    return pid;
  }
  ::setpgid(0, 0);
  common::die_with_parent(parent);
  remove_openmp_mark(::getpid());
  child_signals_.reset();
  const sigset_t signals = child_signal();
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  return 0;
}

void ChildWorkers::watch_until_readable(int fd) {
  for (;;) {
    std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {child_signals_.get(), POLLIN, 0}}};
    const int ready = ::poll(watched.data(), watched.size(), kLookMilliseconds);
    reap_all();
    if (watched[0].revents != 0) return;
    if (ready == 0) look_for_deadlocks();
  }
}

void ChildWorkers::reap_all() {
  signalfd_siginfo signal{};
  while (::read(child_signals_.get(), &signal, sizeof(signal)) > 0) continue;
  while (const std::optional<proto::Exit> exit = reap()) {
    if (!workers_.contains(exit->pid)) continue;
    if (exit->code == kForkRefusedCode) report_fork_fault(exit->pid, "cannot use a library after the fork");
    workers_.erase(exit->pid);
    report_(*exit);
  }
}

void ChildWorkers::look_for_deadlocks() {
  for (auto& [pid, worker] : workers_) {
    if (worker.deadlocked) {
      report_fork_fault(pid, std::string(proto::kForkDeadlock));
    } else if (worker.watch.look(pid)) {
      worker.deadlocked = true;
      ::kill(pid, stack_signal());
    }
  }
}

void ChildWorkers::report_fork_fault(int pid, const std::string& what) const {
  report_(proto::Killed{{.reason = proto::Reason::worker_died,
                         .message = proto::concat("worker ", workers_.at(pid).id, " (pid ", pid, ") ", what),
                         .pid = pid,
                         .needs_fresh_workers = true}});
}

}  // namespace stoker::daemon
