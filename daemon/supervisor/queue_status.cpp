// This file has the methods of Queue that measure it and report its status.

#include <algorithm>

#include "common/processes.hpp"
#include "daemon/supervisor/diagnosis.hpp"
#include "daemon/supervisor/queue.hpp"

namespace stoker::daemon {

void Queue::sample_activities(common::Seconds span) {
  if (!ring_ || machine_.state() != QueueMachine::State::running) return;
  for (common::WorkerId id = 0; id < ring_->shape().workers; ++id) {
    const common::ActivitySnapshot activity = common::activity_of(ring_->worker(id));
    char state = activity.stage == proto::Stage::idle ? 'S' : common::process_state(machine_.pid_of(id));
    // If the activity changed meanwhile, the worker was running, and a sleep may belong to its next activity.
    if (common::activity_of(ring_->worker(id)) != activity) state = 'R';
    // A reader has little to do, so its idle time says nothing about the workers'.
    if (id == ring_->shape().row_workers() && activity.stage == proto::Stage::idle) continue;
    meter_.charge(activity, state, span);
    meter_.charge_function(ring_->worker(id).function.load(), span);
  }
}

void Queue::read_consumer_counters() {
  std::vector<ConsumerReading> readings;
  for (const proto::ConsumerCounters& counters :
       std::span(ring_.value().header().consumers).first(consumers_.joined()))
    readings.push_back({counters.delivered, static_cast<double>(counters.waited_ns) / 1e9});
  meter_.record(common::Clock::now(), std::move(readings));
}

proto::QueueStatus Queue::status() const {
  proto::QueueStatus status;
  status.id = id_;
  status.state = machine_.state_name();
  status.source = source_;
  status.progress = progress_;
  status.bottleneck = "none";
  status.restarts = machine_.restarts().total;
  if (share_) status.share = share_->name;
  if (opened_) status.capacity = opened_->ring.capacity;
  if (const auto& cause = machine_.cause()) status.error = to_string(*cause);
  const std::vector<common::ConsumerId> present = consumers_.present();
  for (const common::ConsumerId consumer : present) status.consumers.push_back({consumers_[consumer].pid});
  if (!ring_ || machine_.state() != QueueMachine::State::running) return status;

  status.ready = ring_->ready();
  status.ring_bytes = ring_->segment().resident_bytes();
  for (const proto::ConsumerCounters& counters : ring_->header().consumers)
    status.samples = std::max<std::uint64_t>(status.samples, counters.delivered);
  for (std::size_t i = 0; i < present.size(); ++i) {
    proto::ConsumerStatus& consumer = status.consumers[i];
    consumer.samples = ring_->header().consumers.at(present[i]).delivered;
    meter_.report(present[i], consumer);
    status.samples_per_second = std::max(status.samples_per_second, consumer.samples_per_second);
  }
  for (common::WorkerId id = 0; id < ring_->shape().workers; ++id) {
    status.samples_loaded += ring_->worker(id).samples;
    const int pid = machine_.pid_of(id);
    if (pid == 0) continue;
    constexpr std::array kStageNames{"idle", "read", "decode", "ops"};
    const common::ActivitySnapshot activity = common::activity_of(ring_->worker(id));
    common::WorkerProgress seen = ring_->progress_of(id);
    (id < ring_->shape().row_workers() ? status.workers : status.readers)
        .push_back(
            {id, pid, seen.sample, std::move(seen.name),
             seen.sample ? machine_.stalled_for(id, seen.heartbeat).count() : 0,
             activity.name.empty() ? kStageNames.at(static_cast<std::size_t>(activity.stage)) : activity.name,
             common::private_memory(pid)});
  }
  meter_.report(status);
  if (share_ && status.samples_loaded == 0 && consumers_.joined() < spec_.share_count) {
    status.diagnosis = proto::concat("The first batch waits for ", spec_.share_count,
                                     " loaders to share it, and has ", consumers_.joined(), ".");
  } else {
    diagnose(status, spec_, cpus_);
  }
  return status;
}

}  // namespace stoker::daemon
