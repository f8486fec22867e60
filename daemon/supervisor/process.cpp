#include "daemon/supervisor/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>

#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/resources.hpp"
#include "common/socket.hpp"
#include "common/spawn.hpp"
#include "daemon/supervisor/cleanup.hpp"
#include "daemon/supervisor/log.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/openmp_marks.hpp"

namespace stoker::daemon {
namespace {

using common::Fd;
using proto::Open;

/// Restores the default action of every signal. An exec resets handlers, but an ignored signal would stay
/// ignored.
void reset_signals() {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  block_job_signals();
}

/// Renumbers each descriptor to its index in the list, and closes all others.
bool renumber(std::vector<int> fds) {
  const int count = static_cast<int>(fds.size());
  // They are copied out of the way first, so that none is overwritten before its turn.
  for (int& fd : fds) fd = ::fcntl(fd, F_DUPFD, count);
  for (int number = 0; const int fd : fds) {
    if (::dup2(fd, number++) < 0) return false;
  }
  common::close_from(count);
  return true;
}

/// Runs in the forked child. The supervisor has one thread, so anything may be called here.
[[noreturn]] void become_template(const Open& open, std::span<const Fd> fds, int control, int stack_file,
                                  int supervisor) {
  // The template gets a session of its own, so that job control on the daemon's terminal cannot stop it.
  ::setsid();
  common::die_with_parent(supervisor);
  reset_signals();
  common::set_cpu_affinity(open.cpus);
  remove_openmp_mark(::getpid());
  const bool python = !open.command.empty();
  const std::vector<std::string> command =
      python ? open.command : std::vector<std::string>{"stoker-worker", kTemplateFlag};
  const std::vector<char*> arguments = common::pointers_to(command);
  const std::vector<char*> environment = common::pointers_to(open.environment);
  // A shared queue uses the daemon's output. Otherwise it would keep its first client's pipes open after that
  // client had exited.
  std::vector<int> inherited{::open("/dev/null", O_RDONLY),
                             open.share ? STDOUT_FILENO : fds[Open::output].get(),
                             open.share ? STDERR_FILENO : fds[Open::errors].get()};
  inherited.resize((python ? kStackFd : kControlFd) + 1);
  inherited[kControlFd] = control;
  if (python) {
    inherited[kJobFd] = fds[Open::job].get();
    inherited[kModulesFd] = fds[Open::modules].get();
    inherited[kStackFd] = stack_file;
  }
  if (::fchdir(fds[Open::directory].get()) == 0 && renumber(std::move(inherited))) {
    if (python) spawn_cleanup();
    if (open.limits) common::apply_limits(*open.limits);
    ::execve(python ? command[0].c_str() : "/proc/self/exe", arguments.data(), environment.data());
  }
  std::perror(proto::concat("stoker: cannot run ", command[0]).c_str());
  ::_exit(127);
}

}  // namespace

void become_subreaper() {
  const auto require = [](bool works, const char* name) {
    if (works) return;
    throw std::runtime_error(proto::concat("this system refuses prctl(", name,
                                           "), so workers could not be watched. Is it an emulator, such as "
                                           "an old QEMU, or a sandbox that filters system calls?"));
  };
  require(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "PR_SET_CHILD_SUBREAPER");
  // This sets the parent-death signal to its current value, so one that a service manager has set stays.
  int signal = 0;
  ::prctl(PR_GET_PDEATHSIG, &signal);
  require(::prctl(PR_SET_PDEATHSIG, signal) == 0, "PR_SET_PDEATHSIG");
}

Spawned spawn_template(const Open& open, std::span<const Fd> fds, int stack_file) {
  auto [ours, theirs] = common::socket_pair();
  // Signals are blocked until the child has reset its handlers, since those would wake the supervisor's loop.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  const int supervisor = ::getpid();
  const int pid = ::fork();
  if (pid == 0) become_template(open, fds, theirs.get(), stack_file, supervisor);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) common::throw_errno("the daemon cannot fork");
  log_debug(proto::concat("started pid ", pid, ", a template process"));
  return {pid, std::move(ours)};
}

Spawned request_template(const Open& open, std::span<const Fd> fds, int stack_file, bool keep_snapshot) {
  auto [ours, theirs] = common::socket_pair();
  common::Channel(Fd::copy_of(fds[Open::job].get()))
      .send(proto::StartTemplate{keep_snapshot}, std::array{theirs.get(), stack_file});
  return {open.snapshot.value().pid, std::move(ours)};
}

bool is_locked(int fd) {
  struct flock query {};
  query.l_type = F_WRLCK;
  return ::fcntl(fd, F_GETLK, &query) == 0 && query.l_type != F_UNLCK;
}

}  // namespace stoker::daemon
