#include "daemon/worker/job_signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "daemon/worker/inheritance.hpp"

namespace stoker::daemon {
namespace {

/// SIGPIPE and SIGXFSZ are included so that a closed pipe or a file beyond `ulimit -f` causes an ordinary
/// error.
constexpr std::array kSurvivedSignals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};

std::array<struct sigaction, kSurvivedSignals.size()> earlier_actions{};
thread_local sigset_t mask_before_fork;
thread_local bool child_survives = false;

/// This handler is used instead of SIG_IGN, which the programs that a dataset runs would inherit.
void do_nothing(int /*signal*/) {}

sigset_t survived_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kSurvivedSignals) sigaddset(&signals, signal);
  return signals;
}

/// Blocks the signals, so that one which is sent to the new child waits until the child has its handlers.
void before_fork() {
  const sigset_t signals = survived_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, &mask_before_fork);
}

void restore_mask() { ::pthread_sigmask(SIG_SETMASK, &mask_before_fork, nullptr); }

void restore_handlers_and_mask() {
  for (std::size_t i = 0; i < kSurvivedSignals.size() && !child_survives; ++i) {
    struct sigaction now {};
    ::sigaction(kSurvivedSignals[i], nullptr, &now);
    // If the dataset has set a handler of its own since, that one stays.
    if (now.sa_handler == do_nothing) ::sigaction(kSurvivedSignals[i], &earlier_actions[i], nullptr);
  }
  restore_mask();
}

}  // namespace

void block_job_signals() {
  sigset_t signals = survived_signals();
  sigaddset(&signals, stack_signal());
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
}

void survive_job_signals() {
  struct sigaction action {};
  action.sa_handler = do_nothing;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kSurvivedSignals.size(); ++i)
    ::sigaction(kSurvivedSignals[i], &action, &earlier_actions[i]);
  ::pthread_atfork(before_fork, restore_mask, restore_handlers_and_mask);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

pid_t fork_surviving_job_signals() {
  child_survives = true;
  const pid_t pid = ::fork();
  child_survives = false;
  return pid;
}

}  // namespace stoker::daemon
