// This file has the methods of Queue for a template that was forked from the client. The supervisor is not
// the parent of that template or of its workers, so it learns of their ends from the template's socket.

#include <csignal>

#include "common/processes.hpp"
#include "daemon/supervisor/queue.hpp"
#include "daemon/worker/openmp_marks.hpp"

namespace stoker::daemon {

bool Queue::on_forked_template_message(const proto::Message& message) {
  if (!has_forked_template_) return false;
  if (const auto* started = std::get_if<proto::TemplateStarted>(&message);
      started != nullptr && started->pid > 1) {
    spawned_.pid = started->pid;
    machine_.template_started(started->pid);
  } else if (const auto* exit = std::get_if<Exit>(&message)) {
    on_forked_exit(*exit);
  } else if (const auto* killed = std::get_if<proto::Killed>(&message)) {
    proto::Cause cause = killed->cause;
    for (common::WorkerId id = 0; id + 1 < stack_files_.size(); ++id) {
      if (machine_.pid_of(id) == cause.pid) cause.traceback = stack_of(id);
    }
    kill(cause);
  } else {
    return false;
  }
  return true;
}

void Queue::on_forked_exit(Exit exit) {
  exit.out_of_memory = exit.signal == SIGKILL && oom_.take_kill();
  machine_.exited(exit);
  if (exit.pid != spawned_.pid) return;
  has_forked_template_ = false;
  // The workers die with their parent. Their claims no longer matter, since the queue has ended.
  for (common::WorkerId id = 0; id + 1 < stack_files_.size(); ++id) {
    if (const int pid = machine_.pid_of(id); pid != 0) machine_.exited({.pid = pid});
  }
}

void Queue::check_forked_template() {
  if (!has_forked_template_ || !template_.ended()) return;
  kill_after_template_fault();
  const Exit exit = exit_from_status(spawned_.pid, common::wait_status(spawned_.pid).value_or(SIGKILL));
  // The template leads a session, in which the dataset may have left processes running.
  kill_session(spawned_.pid);
  remove_stale_openmp_marks();
  on_forked_exit(exit);
}

void Queue::kill_process(int pid) {
  if (!has_forked_template_ || pid != spawned_.pid) return kill_group(pid);
  // The template has to reap its workers first. Otherwise a container's first process would inherit them,
  // and many such processes reap nothing.
  template_.end_output();
  ending_for_.emplace();
}

}  // namespace stoker::daemon
