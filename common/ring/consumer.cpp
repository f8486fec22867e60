#include "common/ring/consumer.hpp"

#include <algorithm>

#include "common/crash_point.hpp"
#include "common/ring/futex.hpp"
#include "common/ring/idle_workers.hpp"

namespace stoker::common {

using proto::Run;
using proto::RunState;

void RingConsumer::hint(std::span<const std::int64_t> ids) {
  proto::RingHeader& header = ring_.header();
  if (header.wants_hints.load(std::memory_order_relaxed) == 0) return;
  std::uint64_t given = header.hints_given;
  const std::uint64_t limit = header.hints_taken + header.hints.size();
  for (const std::int64_t id : ids.first(std::min<std::uint64_t>(ids.size(), limit - given))) {
    header.hints[given++ % header.hints.size()].store(id, std::memory_order_relaxed);
  }
  header.hints_given = given;
}

void RingConsumer::post(SlotId slot, const proto::BatchRequest& request, std::span<const proto::Field> fields,
                        Extents& extents) {
  const std::uint64_t bytes =
      proto::field_offset(fields, proto::all_fixed(fields) ? fields.size() : 0, request.ticket);
  std::byte* start = extents.at_least(slot, bytes, 0).data.get();
  std::ranges::copy(request.ids, reinterpret_cast<std::int64_t*>(start));
  request.payload.copy(reinterpret_cast<char*>(start) + proto::payload_offset(request.ticket),
                       request.payload.size());
  hint(request.ids);
  post(slot, request.ticket);
}

void RingConsumer::post(SlotId slot, const proto::Ticket& ticket) {
  ring_.slot(slot).ticket = ticket;
  ring_.slot(slot).manifest = {};
  ring_.slot(slot).lane.store(ticket.lane, std::memory_order_relaxed);
  maybe_crash_at(CrashPoint::ticket_written);
  const std::uint64_t number = ++posted_;
  const auto runs = ring_.runs(slot);
  const proto::RingShape& shape = ring_.shape();
  for (std::size_t run = 0; run < runs.size(); ++run) {
    // A fetch from a stream is of its examples, which need no reader.
    const bool used = run < shape.row_runs() ? run < ticket.rows : slot != ring_.fetch_slot();
    const RunState state = used ? RunState::open : RunState::done;
    runs[run].store(Run{number, 0, state}.pack(), std::memory_order_release);
  }
  maybe_crash_at(CrashPoint::runs_opened);
  ring_.tickets()[slot].store(number, std::memory_order_release);
  ring_.header().posted = number;
  maybe_crash_at(CrashPoint::ticket_posted);
  // Waking a worker costs more than filling a small batch, so a ring with many slots wakes them once for
  // several tickets.
  posted_since_wake_.push_back(slot);
  if (posted_since_wake_.size() * 4 >= shape.capacity / shape.workers) wake_workers();
}

void RingConsumer::withdraw(SlotId slot) {
  const std::uint64_t number = ring_.tickets()[slot].exchange(0);
  maybe_crash_at(CrashPoint::ticket_withdrawn);
  for (auto& word : ring_.runs(slot)) {
    std::uint64_t open = Run{number, 0, RunState::open}.pack();
    word.compare_exchange_strong(open, Run{number, 0, RunState::done}.pack());
  }
}

bool RingConsumer::wait(SlotId slot, Seconds limit) {
  if (ring_.settled(slot)) return true;
  wake_workers();
  proto::RingHeader& header = ring_.header();
  const std::uint32_t futex_value = header.batch_futex;
  // A worker publishes and then reads `awaited_slot`. This code does the reverse, so at least one of the two
  // sees the other's store.
  header.awaited_slot = slot + 1;
  if (!ring_.settled(slot)) futex_wait(header.batch_futex, futex_value, limit);
  header.awaited_slot = 0;
  if (ring_.settled(slot)) return true;
  // The worker that was woken for this ticket may have been stopped by a signal.
  wake_worker_for(slot);
  return false;
}

std::vector<std::string> RingConsumer::collect(SlotId slot) {
  // This store orders nothing, because no worker can claim a run of a settled slot.
  ring_.tickets()[slot].store(0, std::memory_order_relaxed);
  maybe_crash_at(CrashPoint::slot_collected);
  return ring_.messages(slot);
}

void RingConsumer::wake_workers() {
  for (const SlotId slot : posted_since_wake_) wake_worker_for(slot);
  posted_since_wake_.clear();
}

void RingConsumer::wake_worker_for(SlotId slot) const {
  const std::uint32_t lane = ring_.slot(slot).lane.load(std::memory_order_relaxed);
  if (lane != proto::kAnyLane) {
    wake_worker(ring_, lane);
  } else if (ring_.is_streamed(slot)) {
    wake_worker(ring_, ring_.shape().row_workers());
  } else {
    wake_one_worker(ring_);
  }
}

}  // namespace stoker::common
