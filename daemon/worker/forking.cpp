#include "daemon/worker/forking.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/processes.hpp"
#include "common/socket.hpp"
#include "common/spawn.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/openmp_marks.hpp"

namespace stoker::daemon {

using common::Fd;
using namespace std::chrono_literals;

int fork_worker() {
  const pid_t supervisor = ::getppid();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) common::throw_errno("cannot start a worker");
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  const pid_t middle = fork_surviving_job_signals();
  if (middle < 0) common::throw_errno("cannot start a worker");
  if (middle == 0) {
    const pid_t self = ::getpid();
    pid_t worker = fork_surviving_job_signals();
    if (worker != 0) {
      if (worker < 0) worker = -errno;
      ::_exit(::write(writer.get(), &worker, sizeof(worker)) == sizeof(worker) ? 0 : 1);
    }
    ::setpgid(0, 0);
    // If the parent-death signal were set earlier, it would fire when the middle process exits.
    while (::getppid() == self) std::this_thread::sleep_for(100us);
    common::die_with_parent(supervisor);
    return 0;
  }
  writer.reset();
  pid_t worker = -ECHILD;
  while (::read(reader.get(), &worker, sizeof(worker)) < 0 && errno == EINTR) continue;
  remove_openmp_mark(middle);
  const std::optional<int> status = common::wait_for_child(middle);
  // The middle process looks like the template, and was killed in its place. Whether it has left a worker is
  // unknown, so the template dies too, and the queue is ended or healed as after any death of a template.
  if (worker == -ECHILD && (!status || WIFSIGNALED(*status))) ::raise(SIGKILL);
  errno = -worker;
  if (worker < 0) common::throw_errno("cannot start a worker");
  return worker;
}

int exec_worker(const proto::Open& open, const proto::WorkerSetup& setup, int segment, int stack_file) {
  auto [ours, theirs] = common::socket_pair();
  common::Channel channel(std::move(ours));
  channel.send(setup, std::array{segment});
  STOKER_CHECK(channel.flush());
  // The child must not allocate, since another thread may have held the allocator's lock.
  const std::vector<char*> command = common::pointers_to(open.command);
  const std::vector<char*> environment = common::pointers_to(open.environment);
  const int pid = fork_worker();
  if (pid != 0) return pid;
  block_job_signals();
  ::dup2(theirs.get(), kControlFd);
  ::dup2(stack_file, kStackFd);
  for (const int fd : {kJobFd, kModulesFd}) ::fcntl(fd, F_SETFD, 0);
  common::close_from(kStackFd + 1);
  ::execve(command[0], command.data(), environment.data());
  ::_exit(127);
}

bool has_other_threads() { return common::thread_count(::getpid()) > 1; }

}  // namespace stoker::daemon
