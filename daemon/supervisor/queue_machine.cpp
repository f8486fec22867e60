#include "daemon/supervisor/queue_machine.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>

#include "daemon/worker/idle_heartbeat.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using common::WorkerId;
using proto::Cause;
using proto::concat;
using proto::Reason;

/// How long before its timeout a process is asked for its stack. A starting process's deadline moves in steps
/// of kInterval, so this must be longer than one step.
constexpr Seconds kStackLeadTime = StartWatch::kInterval * 1.5;
/// How long a warning waits for the stack. A process that is stopped, or waits for storage, dumps none.
constexpr Seconds kStackWait(1);

// However short the timeout, a process that is starting gets no warning before one of these has passed.
constexpr Seconds kLongSleep(1);        ///< The time asleep without progress.
constexpr Seconds kLongComputation(2);  ///< The CPU time without progress.
constexpr Seconds kLongPolling(4);      ///< The total time asleep, with or without progress.
constexpr Seconds kLongStart(60);       ///< The time since the process began.
/// However short the timeout, a starting process is not killed until it has slept this long without progress.
constexpr Seconds kFatalSleep(2);

std::string describe(const Exit& exit) {
  if (exit.out_of_memory) {
    return concat("was killed by the cgroup's OOM killer, having used ",
                  proto::format_bytes(exit.peak_memory), ",");
  }
  if (exit.signal == 0) return concat("exited with code ", exit.code);
  const char* name = ::sigabbrev_np(exit.signal);
  return name != nullptr ? concat("died of SIG", name) : concat("died of signal ", exit.signal);
}

std::string describe(Seconds time) {
  return concat(std::setprecision(time.count() < 1000 ? 3 : 6), time.count(), " s");
}

std::string describe_worker(WorkerId id, int pid) { return concat("worker ", id, " (pid ", pid, ")"); }

std::string describe_template(int pid) { return concat("the queue's template process (pid ", pid, ")"); }

std::string describe_doing(const common::WorkerProgress& seen) {
  return seen.sample ? "on " + proto::describe_sample(*seen.sample, seen.name) : "between samples";
}

Reason reason_for(const Exit& exit) {
  return exit.out_of_memory ? Reason::out_of_memory : Reason::worker_died;
}

std::optional<std::int32_t> signal_of(const Exit& exit) {
  return exit.signal != 0 ? std::optional(exit.signal) : std::nullopt;
}

}  // namespace

QueueMachine::QueueMachine(const Settings& settings, int template_pid, QueueEffects& effects)
    : settings_(settings),
      effects_(effects),
      template_pid_(template_pid),
      workers_(settings.workers),
      restarts_(settings.earlier) {}

void QueueMachine::template_opened(std::uint32_t readers) {
  if (state_ != State::opening) return;
  workers_.resize(workers_.size() + readers);
  enter(State::starting);
}

void QueueMachine::worker_started(WorkerId worker, int pid) {
  workers_.at(worker) = {.pid = pid};
  template_progressed();
  if (!live()) return effects_.kill_process(pid);
  effects_.register_worker(worker, pid);
  const bool all =
      std::all_of(workers_.begin(), workers_.end(), [](const Worker& each) { return each.pid != 0; });
  if (state_ == State::starting && all) enter(State::running);
}

bool QueueMachine::exited(const Exit& exit) {
  if (exit.pid == template_pid_) {
    template_pid_ = 0;
    kill({.reason = reason_for(exit),
          .message =
              concat(describe_template(exit.pid), " ", describe(exit),
                     state_ == State::opening ? " while it opened the dataset" : " while the queue ran"),
          .pid = exit.pid,
          .signal = signal_of(exit),
          .traceback = effects_.stack_of(template_id()),
          .reopening_helps = true});
    return true;
  }
  for (WorkerId id = 0; id < workers_.size(); ++id) {
    if (workers_[id].pid != exit.pid) continue;
    const bool being_killed = std::exchange(workers_[id], {}).being_killed;
    if (grace_left_ && !has_workers()) kill_processes();
    if (!live()) return true;
    Cause cause = worker_cause(id, exit.pid, reason_for(exit), describe(exit));
    cause.signal = signal_of(exit);
    if (being_killed || decide_replacement(id, cause)) replace(id);
    return true;
  }
  return false;
}

void QueueMachine::tick(Seconds elapsed) {
  if (grace_left_) *grace_left_ -= elapsed;
  if (grace_left_ && *grace_left_ <= Seconds()) kill_processes();
  if (state_ == State::opening || state_ == State::starting) watch_template(elapsed);
  for (WorkerId id = 0; id < workers_.size() && state_ == State::running; ++id) watch(id, elapsed);
}

void QueueMachine::watch_template(Seconds elapsed) {
  template_stall_.duration += elapsed;
  const Deadline deadline = start_deadline(template_pid_, template_stall_, elapsed,
                                           settings_.python ? kFatalSleep : settings_.open_timeout);
  report_stall(template_id(), template_pid_, template_stall_, deadline, describe_template(template_pid_),
               "opening the dataset");
  if (deadline.left > Seconds()) return;
  kill({.reason = Reason::timeout,
        .message = concat("opening the dataset made no progress for ", describe(deadline.limit)),
        .detail = "Raise timeout if it may take that long.",
        .pid = template_pid_,
        .traceback = latest_stack(template_id(), template_stall_)});
}

void QueueMachine::watch(WorkerId id, Seconds elapsed) {
  Worker& worker = workers_[id];
  const common::WorkerProgress seen = effects_.progress_of(id);
  if (seen.heartbeat != worker.heartbeat && !worker.being_killed) {
    worker.heartbeat = seen.heartbeat;
    return end_stall(id, worker.stall);
  }
  worker.stall.duration += elapsed;
  if (worker.being_killed) {
    // The worker could still write to its slot, so its rows cannot be given to another worker.
    if (worker.stall.duration >= kKillTimeout)
      kill(worker_cause(id, worker.pid, Reason::timeout, "does not die of SIGKILL, stalled"));
    return;
  }
  if (worker.pid == 0) return await_replacement(id);
  // A worker that has had no heartbeat yet is still loading its program.
  const bool starting = seen.heartbeat == 0;
  const Deadline deadline = starting ? start_deadline(worker.pid, worker.stall, elapsed, kFatalSleep)
                                     : work_deadline(worker.stall, seen.sample.has_value());
  const std::string subject = describe_worker(id, worker.pid);
  const std::string doing = starting ? "before its first sample" : describe_doing(seen);
  report_stall(id, worker.pid, worker.stall, deadline, subject, doing);
  if (deadline.left > Seconds()) return;
  Cause cause = worker_cause(id, worker.pid, Reason::timeout, {});
  cause.message = concat(subject, " made no progress for ", describe(deadline.limit), " ", doing);
  cause.detail += concat(" Raise timeout if ", starting ? "its start" : "a sample", " may take that long.");
  cause.traceback = latest_stack(id, worker.stall);
  if (!decide_replacement(id, cause)) return;
  worker = {.pid = worker.pid, .being_killed = true};
  effects_.kill_process(worker.pid);
}

void QueueMachine::await_replacement(WorkerId id) {
  Stall& stall = workers_[id].stall;
  const std::string text = concat(describe_template(template_pid_), " does not replace worker ", id);
  if (stall.duration >= std::min(settings_.timeout + kKillTimeout, settings_.open_timeout))
    return kill({.reason = Reason::timeout, .message = text, .pid = template_pid_, .reopening_helps = true});
  if (stall.warned_at ||
      stall.duration < Seconds(proto::warning_time(settings_.timeout.count())) + kKillTimeout)
    return;
  stall.warned_at = stall.duration;
  effects_.warn(text);
}

QueueMachine::Deadline QueueMachine::start_deadline(int pid, Stall& stall, Seconds elapsed,
                                                    Seconds least_sleep) {
  stall.start.tick(elapsed, [&] { return effects_.usage_of(pid); });
  const Seconds warning(proto::warning_time(settings_.timeout.count()));
  const bool overdue = stall.start.blocked() >= std::max(warning, kLongSleep) ||
                       stall.start.computed() >= std::max(warning, kLongComputation) ||
                       stall.start.slept() >= std::max(warning, kLongPolling) ||
                       stall.duration >= std::max(warning, kLongStart);
  const Seconds longest_sleep = std::max(settings_.timeout, least_sleep);
  const Deadline blocked{overdue, longest_sleep, longest_sleep - stall.start.blocked()};
  const Deadline silent{overdue, settings_.open_timeout, settings_.open_timeout - stall.duration};
  return blocked.left < silent.left ? blocked : silent;
}

QueueMachine::Deadline QueueMachine::work_deadline(const Stall& stall, bool on_sample) const {
  Seconds warning(proto::warning_time(settings_.timeout.count()));
  if (!on_sample) warning = std::max(warning, 2 * idle_heartbeat_interval(settings_.timeout));
  return {stall.duration >= warning, settings_.timeout, settings_.timeout - stall.duration};
}

void QueueMachine::report_stall(WorkerId id, int pid, Stall& stall, const Deadline& deadline,
                                const std::string& subject, const std::string& doing) {
  const bool last_chance = deadline.left <= Seconds();
  if (!stall.warned_at) {
    if (!deadline.overdue) return;
    stall.warned_at = stall.duration;
    stall.warning =
        concat(subject, " has spent ", describe(stall.duration), " ", doing, "; ",
               std::isinf(deadline.limit.count())
                   ? "there is no timeout, so the wait goes on"
                   : concat(settings_.restarts > 0 ? "the timeout is " : "the queue is killed at ",
                            describe(deadline.limit)));
    if (!effects_.ask_for_stack(id, pid) || last_chance) send_warning(id, stall);
  } else if (!stall.warning.empty()) {
    // A stack is written in many pieces, so it counts as whole once it has stopped growing.
    const std::string before = std::exchange(stall.stack, effects_.stack_of(id));
    const bool whole = !before.empty() && before == stall.stack;
    if (whole || last_chance || stall.duration >= *stall.warned_at + kStackWait) send_warning(id, stall);
  } else if (const bool near = deadline.left <= kStackLeadTime;
             !std::exchange(stall.asked_again, near) && near) {
    effects_.ask_for_stack(id, pid);
  }
}

void QueueMachine::send_warning(WorkerId id, Stall& stall) {
  stall.stack = effects_.stack_of(id);
  effects_.warn(concat(std::exchange(stall.warning, {}), stall.stack.empty() ? "" : "\n", stall.stack));
  // If the process dies later, this stack must not be reported as the stack of its death.
  effects_.clear_stack(id);
}

void QueueMachine::end_stall(WorkerId id, Stall& stall) {
  if (!stall.warning.empty()) send_warning(id, stall);
  if (stall.warned_at) effects_.clear_stack(id);
  stall = {};
}

std::string QueueMachine::latest_stack(WorkerId id, const Stall& stall) {
  std::string stack = effects_.stack_of(id);
  return stack.empty() ? stall.stack : stack;
}

bool QueueMachine::decide_replacement(WorkerId id, Cause cause) {
  const common::WorkerProgress seen = effects_.progress_of(id);
  // If two workers were lost on one sample, the sample is at fault, and more restarts would not help.
  if (seen.sample && !suspects_.emplace(seen.epoch, seen.step, *seen.sample).second) {
    if (settings_.skip && effects_.mark_fatal(*seen.sample)) {
      effects_.announce_healing(cause.message + ", as did the one before; the sample is skipped", restarts_);
      return true;
    }
    cause.reason = Reason::sample_error;
    cause.message += ", as did the one before, so the sample is bad";
  } else if (restarts_.spend(effects_.consumer_epoch(), settings_.restarts)) {
    effects_.announce_healing(
        concat(cause.message, "; it is replaced ", describe(restarts_, settings_.restarts)), restarts_);
    std::erase_if(suspects_, [&](const auto& suspect) {
      return std::get<0>(suspect) < std::min(seen.epoch, restarts_.epoch);
    });
    return true;
  } else {
    cause.detail +=
        concat(" ", proto::describe_restarts(restarts_, settings_.restarts, "replace dead workers"));
  }
  kill(cause);
  return false;
}

void QueueMachine::replace(WorkerId id) {
  effects_.free_claims(id);
  effects_.start_worker(id);
}

Cause QueueMachine::worker_cause(WorkerId id, int pid, Reason reason, const std::string& what) {
  const common::WorkerProgress seen = effects_.progress_of(id);
  return {.reason = reason,
          .message = concat(describe_worker(id, pid), " ", what, " ", describe_doing(seen)),
          .detail = proto::describe_position(seen.epoch, seen.step, settings_.seed),
          .pid = pid,
          .sample = seen.sample,
          .sample_name = seen.name,
          .traceback = effects_.stack_of(id)};
}

void QueueMachine::kill(const Cause& cause) {
  if (!live()) return;
  cause_ = cause;
  enter(State::killed);
}

void QueueMachine::close(bool gracefully) {
  if (gracefully && state_ == State::running && has_workers()) grace_left_ = kGracePeriod;
  enter(State::closed);
}

void QueueMachine::enter(State state) {
  const bool was_live = live();
  state_ = state;
  template_stall_ = {};
  if (state == State::starting) {
    for (WorkerId id = 0; id < workers_.size(); ++id) effects_.start_worker(id);
  }
  if (state == State::running) effects_.announce_open();
  // The cause is sent first, because shutting the ring down wakes the consumer, which then looks for the
  // cause.
  if (state == State::killed) effects_.announce_death(cause_.value());
  if (was_live && !live()) {
    effects_.shut_down_ring();
    if (!grace_left_) kill_processes();
  }
}

void QueueMachine::kill_processes() {
  grace_left_.reset();
  if (template_pid_ != 0) effects_.kill_process(template_pid_);
  for (const Worker& worker : workers_) {
    if (worker.pid != 0) effects_.kill_process(worker.pid);
  }
}

bool QueueMachine::has_workers() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) { return worker.pid != 0; });
}

std::string_view QueueMachine::state_name() const {
  constexpr std::array<std::string_view, 5> kNames{"opening", "starting", "running", "killed", "closed"};
  return kNames.at(static_cast<std::size_t>(state_));
}

bool QueueMachine::finished() const { return !live() && template_pid_ == 0 && !has_workers(); }

}  // namespace stoker::daemon
