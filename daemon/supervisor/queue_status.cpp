// The members of Queue that only watch it.

#include <algorithm>

#include "common/processes.hpp"
#include "daemon/supervisor/diagnosis.hpp"
#include "daemon/supervisor/queue.hpp"

namespace stoker::daemon {

void Queue::look_in(common::Seconds span) {
  if (!ring_ || machine_.state() != QueueMachine::State::running) return;
  for (common::WorkerId id = 0; id < ring_->shape().workers; ++id) {
    const common::ActivitySnapshot activity = common::activity_of(ring_->worker(id));
    char state = activity.stage == proto::Stage::idle ? 'S' : common::process_state(machine_.pid_of(id));
    // It ran, and may have gone to sleep in what it did next.
    if (common::activity_of(ring_->worker(id)) != activity) state = 'R';
    meter_.charge(activity, state, span);
  }
}

void Queue::read_seats() {
  std::vector<SeatReading> seats;
  for (const proto::ConsumerCounters& seat :
       std::span(ring_.value().header().consumers).first(consumers_.seats()))
    seats.push_back({seat.delivered, static_cast<double>(seat.waited_ns) / 1e9});
  meter_.record(common::Clock::now(), std::move(seats));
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
  const std::vector<std::uint32_t> seats = consumers_.present();
  for (const std::uint32_t seat : seats) status.consumers.push_back({consumers_[seat].pid});
  if (!ring_ || machine_.state() != QueueMachine::State::running) return status;

  status.ready = ring_->ready();
  status.ring_bytes = ring_->segment().resident_bytes();
  for (const proto::ConsumerCounters& seat : ring_->header().consumers)
    status.samples = std::max<std::uint64_t>(status.samples, seat.delivered);
  for (std::size_t i = 0; i < seats.size(); ++i) {
    proto::ConsumerStatus& consumer = status.consumers[i];
    consumer.samples = ring_->header().consumers.at(seats[i]).delivered;
    meter_.report(seats[i], consumer);
    status.samples_per_second = std::max(status.samples_per_second, consumer.samples_per_second);
  }
  for (common::WorkerId id = 0; id < ring_->shape().workers; ++id) {
    status.samples_loaded += ring_->worker(id).samples;
    const int pid = machine_.pid_of(id);
    if (pid == 0) continue;
    constexpr std::array kStageNames{"idle", "read", "decode", "ops"};
    const common::ActivitySnapshot activity = common::activity_of(ring_->worker(id));
    common::WorkerSnapshot seen = ring_->snapshot_of(id);
    status.workers.push_back(
        {id, pid, seen.sample, std::move(seen.name),
         seen.sample ? machine_.still_for(id, seen.heartbeat).count() : 0,
         activity.name.empty() ? kStageNames.at(static_cast<std::size_t>(activity.stage)) : activity.name,
         common::private_memory(pid)});
  }
  meter_.report(status);
  if (share_ && status.samples_loaded == 0 && consumers_.seats() < spec_.share_count) {
    status.diagnosis = proto::concat("The first batch waits for ", spec_.share_count,
                                     " loaders to share it, and has ", consumers_.seats(), ".");
  } else {
    diagnose(status, spec_, cpus_);
  }
  return status;
}

}  // namespace stoker::daemon
