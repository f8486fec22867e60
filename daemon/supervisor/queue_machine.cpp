#include "daemon/supervisor/queue_machine.hpp"

#include <algorithm>
#include <cstring>
#include <iomanip>

namespace stoker::daemon {
namespace {

using common::Seconds;
using common::WorkerId;
using proto::Cause;
using proto::concat;
using proto::Reason;

/// How long before its timeout a worker is asked for its stack.
constexpr Seconds kStackTime(0.35);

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

void QueueMachine::template_opened() {
  if (state_ == State::opening) enter(State::starting);
}

void QueueMachine::worker_started(WorkerId worker, int pid) {
  workers_.at(worker) = {.pid = pid};
  silence_ = {};
  if (!live()) return effects_.kill_process(pid);
  effects_.admit(worker, pid);
  const bool all =
      std::all_of(workers_.begin(), workers_.end(), [](const Worker& each) { return each.pid != 0; });
  if (state_ == State::starting && all) enter(State::running);
}

bool QueueMachine::exited(const Exit& exit) {
  if (exit.pid == template_pid_) {
    template_pid_ = 0;
    kill({.reason = reason_for(exit),
          .message =
              concat("the queue's template process (pid ", exit.pid, ") ", describe(exit),
                     state_ == State::opening ? " while it opened the dataset" : " while the queue ran"),
          .pid = exit.pid,
          .signal = signal_of(exit),
          .reopening_helps = true});
    return true;
  }
  for (WorkerId id = 0; id < workers_.size(); ++id) {
    if (workers_[id].pid != exit.pid) continue;
    const bool doomed = std::exchange(workers_[id], {}).doomed;
    if (!live()) return true;
    Cause cause = blame(id, exit.pid, reason_for(exit), describe(exit));
    cause.signal = signal_of(exit);
    if (doomed || forgive(id, cause)) replace(id);
    return true;
  }
  return false;
}

void QueueMachine::tick(Seconds elapsed) {
  if (state_ == State::opening || state_ == State::starting) {
    silence_ += elapsed;
    if (silence_ < settings_.open_timeout) return;
    kill({.reason = Reason::timeout,
          .message = concat("opening the dataset made no progress for ", describe(settings_.open_timeout)),
          .detail = "Raise timeout if its storage is that slow.",
          .pid = template_pid_});
  }
  for (WorkerId id = 0; id < workers_.size() && state_ == State::running; ++id) watch(id, elapsed);
}

void QueueMachine::watch(WorkerId id, Seconds elapsed) {
  Worker& worker = workers_[id];
  const common::Sighting seen = effects_.look_at(id);
  if (seen.pulse != worker.pulse && !worker.doomed) {
    worker = {.pid = worker.pid, .pulse = seen.pulse};
    return;
  }
  worker.still += elapsed;
  if (worker.doomed) {
    // It could still write to its slot, so its rows cannot go to another.
    if (worker.still >= kKillTimeout)
      kill(blame(id, worker.pid, Reason::timeout, "does not die of SIGKILL, stalled"));
    return;
  }
  if (worker.pid == 0) {
    if (worker.still < std::min(settings_.timeout + kKillTimeout, settings_.open_timeout)) return;
    return kill({.reason = Reason::timeout,
                 .message = concat("the queue's template process (pid ", template_pid_,
                                   ") does not replace worker ", id),
                 .pid = template_pid_,
                 .reopening_helps = true});
  }
  // A worker that has had no pulse yet is still loading its program.
  const Seconds limit = seen.pulse == 0 ? settings_.open_timeout : settings_.timeout;
  if (seen.pulse != 0 && !worker.asked && worker.still >= limit - kStackTime) {
    worker.asked = true;
    effects_.ask_for_stack(id, worker.pid);
  }
  if (worker.still >= limit) {
    Cause cause = blame(id, worker.pid, Reason::timeout, concat("made no progress for ", describe(limit)));
    cause.detail += " Raise timeout if a sample may take that long.";
    if (!forgive(id, cause)) return;
    worker = {.pid = worker.pid, .doomed = true};
    effects_.kill_process(worker.pid);
  } else if (seen.sample && !worker.warned && worker.still >= settings_.timeout / 10) {
    worker.warned = true;
    effects_.warn(
        concat(blame(id, worker.pid, Reason::timeout, "has spent " + describe(worker.still)).message,
               settings_.restarts > 0 ? "; the timeout is " : "; the queue is killed at ",
               describe(settings_.timeout)));
  }
}

bool QueueMachine::forgive(WorkerId id, Cause cause) {
  const common::Sighting seen = effects_.look_at(id);
  // A sample that has cost two workers is at fault, and no number of restarts would help.
  if (seen.sample && !suspects_.emplace(seen.epoch, seen.step, *seen.sample).second) {
    if (settings_.skip && effects_.condemn(*seen.sample)) {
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
    cause.detail += concat(" ", proto::describe_restarts(settings_.restarts, "replace dead workers"));
  }
  kill(cause);
  return false;
}

void QueueMachine::replace(WorkerId id) {
  effects_.free_claims(id);
  effects_.start_worker(id);
}

Cause QueueMachine::blame(WorkerId id, int pid, Reason reason, const std::string& what) {
  const common::Sighting seen = effects_.look_at(id);
  const std::string doing =
      seen.sample ? "on " + proto::describe_sample(*seen.sample, seen.name) : "between samples";
  return {.reason = reason,
          .message = concat("worker ", id, " (pid ", pid, ") ", what, " ", doing),
          .detail = proto::describe_place(seen.epoch, seen.step, settings_.seed),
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

void QueueMachine::close() { enter(State::closed); }

void QueueMachine::enter(State state) {
  const bool was_live = live();
  state_ = state;
  silence_ = {};
  if (state == State::starting) {
    for (WorkerId id = 0; id < workers_.size(); ++id) effects_.start_worker(id);
  }
  if (state == State::running) effects_.announce_open();
  // The cause goes first: the seal wakes the consumer, who then looks for it.
  if (state == State::killed) effects_.announce_death(cause_.value());
  if (was_live && !live()) {
    effects_.seal_ring();
    if (template_pid_ != 0) effects_.kill_process(template_pid_);
    for (const Worker& worker : workers_) {
      if (worker.pid != 0) effects_.kill_process(worker.pid);
    }
  }
}

std::string_view QueueMachine::state_name() const {
  constexpr std::array<std::string_view, 5> kNames{"opening", "starting", "running", "killed", "closed"};
  return kNames.at(static_cast<std::size_t>(state_));
}

bool QueueMachine::finished() const {
  return !live() && template_pid_ == 0 &&
         std::all_of(workers_.begin(), workers_.end(), [](const Worker& worker) { return worker.pid == 0; });
}

}  // namespace stoker::daemon
