#include "daemon/supervisor/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "common/errors.hpp"
#include "common/socket.hpp"
#include "daemon/supervisor/log.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/openmp_marks.hpp"

namespace stoker::daemon {
namespace {

using common::Fd;
using proto::Open;

/// The exec clears the supervisor's handlers, but not what it ignores.
void reset_signals() {
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  block_job_signals();
}

/// Where none of the client's CPUs is in the daemon's cpuset, this fails and the daemon's stay.
void set_affinity(const std::vector<std::uint32_t>& cpus) {
  std::array<cpu_set_t, 8> sets{};
  for (const std::uint32_t cpu : cpus) CPU_SET_S(cpu, sizeof(sets), sets.data());
  ::sched_setaffinity(0, sizeof(sets), sets.data());
}

/// Runs in the forked child. The supervisor has one thread, so anything may be called here.
[[noreturn]] void become_template(const Open& open, std::span<const Fd> fds, int control, int supervisor) {
  // A session of its own, so that job control on the daemon's terminal cannot stop it.
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != supervisor) ::_exit(1);
  reset_signals();
  set_affinity(open.cpus);
  remove_openmp_mark(::getpid());
  const bool python = !open.command.empty();
  const std::vector<std::string> command =
      python ? open.command : std::vector<std::string>{"stoker-worker", kTemplateFlag};
  // The daemon's own descriptors fill the numbers up to kJobFd, so none is overwritten before it is copied.
  // A shared queue keeps the daemon's output, or its first client's pipes could outlive that client.
  const bool ready =
      ::fchdir(fds[Open::directory].get()) == 0 &&
      (open.share || (::dup2(fds[Open::output].get(), 1) == 1 && ::dup2(fds[Open::errors].get(), 2) == 2)) &&
      ::dup2(::open("/dev/null", O_RDONLY), 0) == 0 && ::dup2(control, kControlFd) == kControlFd &&
      (!python || ::dup2(fds[Open::job].get(), kJobFd) == kJobFd);
  if (ready) {
    common::close_from((python ? kJobFd : kControlFd) + 1);
    ::execve(python ? command[0].c_str() : "/proc/self/exe", pointers_to(command).data(),
             pointers_to(open.environment).data());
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
  // Setting the signal that it has, such as one from a service manager, changes nothing.
  int signal = 0;
  ::prctl(PR_GET_PDEATHSIG, &signal);
  require(::prctl(PR_SET_PDEATHSIG, signal) == 0, "PR_SET_PDEATHSIG");
}

Spawned spawn_template(const Open& open, std::span<const Fd> fds) {
  auto [ours, theirs] = common::socket_pair();
  // Until the child has reset them, a handler there would wake the supervisor's loop.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  const int supervisor = ::getpid();
  const int pid = ::fork();
  if (pid == 0) become_template(open, fds, theirs.get(), supervisor);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) common::throw_errno("the daemon cannot fork");
  log_debug(proto::concat("started pid ", pid, ", a template process"));
  return {pid, std::move(ours)};
}

void kill_group(int pid) {
  STOKER_CHECK(pid > 1);
  ::kill(pid, SIGKILL);
  ::kill(-pid, SIGKILL);
}

std::optional<Exit> reap() {
  // Until it is reaped, the child's number cannot pass to anyone else, nor its group's.
  siginfo_t info{};
  if (::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
  kill_group(info.si_pid);
  remove_openmp_mark(info.si_pid);
  int status = 0;
  rusage usage{};
  ::wait4(info.si_pid, &status, 0, &usage);
  log_debug(proto::concat("pid ", info.si_pid, WIFSIGNALED(status) ? " died of signal " : " left with code ",
                          info.si_status));
  return Exit{.pid = info.si_pid,
              .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
              .code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
              .peak_memory = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024};
}

bool is_locked(int fd) {
  struct flock query {};
  query.l_type = F_WRLCK;
  return ::fcntl(fd, F_GETLK, &query) == 0 && query.l_type != F_UNLCK;
}

}  // namespace stoker::daemon
