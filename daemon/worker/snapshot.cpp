#include "daemon/worker/snapshot.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/spawn.hpp"
#include "daemon/worker/inherited_state.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "daemon/worker/reaping.hpp"

namespace stoker::daemon {
namespace {

/// A session of its own keeps a process from the terminal's job control, and lets its descendants be found.
void leave_parents_session() {
  ::setsid();
  remove_openmp_mark(::getpid());
}

/// Returns nothing once the trainer has closed the queue or died. Its other children may hold its end of the
/// socket, so its death need not show there.
std::optional<common::Received> await_request(common::Channel& channel, int trainer) {
  while (!channel.ended() && ::getppid() == trainer) {
    if (auto request = channel.receive(common::Seconds(0.25))) return request;
  }
  return std::nullopt;
}

}  // namespace

int run_snapshot(common::Fd socket, int trainer, const AroundFork& around_fork,
                 const std::function<int(const TemplateSetup&)>& run_template) {
  ::prctl(PR_SET_NAME, "stoker-snapshot");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  leave_parents_session();
  survive_job_signals();
  const ReadableFiles files;
  files.reopen();
  use_one_compute_thread();
  std::optional<common::Channel> channel(std::move(socket));
  int template_pid = 0;
  while (auto request = await_request(*channel, trainer)) {
    // A lost template is reaped only now, since until now the supervisor could still have been reading
    // its exit status in /proc.
    while (reap()) continue;
    if (std::get<proto::StartTemplate>(request->message).keep_snapshot) {
      template_pid = around_fork(fork_surviving_job_signals);
      if (template_pid < 0) common::throw_errno("cannot start a template");
      if (template_pid > 0) continue;
      leave_parents_session();
    }
    channel.reset();
    return run_template({request->fds.at(0).release(), request->fds.at(1).release(), &files});
  }
  if (template_pid > 0) common::wait_for_child(template_pid);
  while (reap()) continue;
  return 0;
}

}  // namespace stoker::daemon
