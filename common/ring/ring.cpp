#include "common/ring/ring.hpp"

#include <algorithm>
#include <cstring>

#include "common/crash_point.hpp"
#include "common/errors.hpp"
#include "common/ring/futex.hpp"
#include "common/ring/idle_workers.hpp"
#include "proto/errors.hpp"
#include "proto/spec.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

using proto::Extent;
using proto::Run;
using proto::RunState;

proto::RingShape checked(const proto::RingShape& shape) {
  const auto within = [](std::uint32_t value, std::int64_t max) { return value >= 1 && value <= max; };
  if (!within(shape.capacity, proto::kMaxCapacity) || !within(shape.row_workers(), proto::kMaxWorkers) ||
      !within(shape.row_runs(), proto::kMaxRuns) || shape.readers > 1 || shape.message_bytes < 1024) {
    throw proto::BadMessage("a ring has an impossible shape");
  }
  return shape;
}

}  // namespace

void check_allowance(std::uint64_t bytes, std::uint64_t allowance) {
  if (bytes <= allowance) return;
  throw OutOfMemory(proto::concat("the ring needs ", proto::format_bytes(bytes),
                                  ", but the daemon's --max-ring-memory leaves it ",
                                  proto::format_bytes(allowance)));
}

Ring::Ring(Segment segment, const proto::RingShape& shape)
    : segment_(std::move(segment)),
      shape_(checked(shape)),
      layout_(shape),
      control_(segment_.map({0, layout_.bytes}, false)) {
  choose_crash_point();
}

Ring Ring::create(const proto::RingShape& shape, std::uint64_t expected_bytes) {
  const std::uint64_t bytes = proto::ControlLayout(shape).bytes;
  Segment segment = Segment::create(expected_bytes);
  segment.reserve({0, bytes});
  Ring ring(std::move(segment), shape);
  ring.header().extents_end = bytes;
  ring.header().allowance = UINT64_MAX;
  return ring;
}

bool Ring::settled(SlotId id) const {
  const auto words = runs(id);
  return std::none_of(words.begin(), words.end(), [](const auto& word) {
    const RunState state = Run::unpack(word.load()).state;
    return state == RunState::open || state == RunState::claimed;
  });
}

std::uint32_t Ring::ready() const {
  std::uint32_t count = 0;
  for (SlotId id = 0; id < shape_.capacity; ++id) count += tickets()[id] != 0 && settled(id) ? 1U : 0U;
  return count;
}

std::vector<std::string> Ring::messages(SlotId id) const {
  std::vector<std::string> all;
  for (std::uint32_t run = 0; run < shape_.runs; ++run) {
    if (Run::unpack(runs(id)[run]).state != RunState::done_with_message) continue;
    const std::span<char> buffer = message(id, run);
    std::uint32_t length = 0;
    std::memcpy(&length, buffer.data(), sizeof(length));
    all.emplace_back(buffer.data() + sizeof(length),
                     std::min<std::size_t>(length, buffer.size() - sizeof(length)));
  }
  return all;
}

WorkerProgress Ring::progress_of(WorkerId id) const {
  const proto::WorkerRecord& record = worker(id);
  WorkerProgress progress{.heartbeat = record.heartbeat, .epoch = record.epoch, .step = record.step};
  if (record.busy == 0) return progress;
  progress.sample = record.sample;
  progress.name = record.name.load();
  return progress;
}

Extent Ring::allocate(std::uint64_t bytes) const {
  Segment::check_available(bytes);
  bytes = proto::round_up(bytes, proto::kGranule);
  check_allowance(segment_.resident_bytes() + bytes, header().allowance);
  const Extent extent{header().extents_end.fetch_add(bytes), bytes};
  segment_.reserve(extent);
  return extent;
}

void Ring::store_lengths(std::span<const double> lengths) const {
  const proto::Extent extent = allocate(lengths.size_bytes());
  std::ranges::copy(std::as_bytes(lengths), segment_.map(extent, true).data.get());
  header().lengths = extent.pack();
}

std::vector<double> Ring::load_lengths(std::uint64_t count) const {
  const proto::Extent extent = proto::Extent::unpack(header().lengths);
  if (extent.bytes / sizeof(double) < count) throw proto::BadMessage("the ring lacks the samples' lengths");
  const Mapping mapping = segment_.map(extent, false);
  const auto* lengths = reinterpret_cast<const double*>(mapping.data.get());
  return {lengths, lengths + count};
}

void Ring::register_worker(WorkerId id, int pid) const {
  worker(id).pid = static_cast<std::uint32_t>(pid);
  futex_wake(worker(id).pid);
}

void Ring::free_claims(WorkerId id) const {
  worker(id).busy = 0;
  worker(id).activity = 0;
  worker(id).heartbeat = 0;
  worker(id).pid = 0;
  for (SlotId slot = 0; slot <= fetch_slot(); ++slot) {
    for (auto& word : runs(slot)) {
      const Run run = Run::unpack(word);
      if (run.state != RunState::claimed || run.worker != id) continue;
      std::uint64_t open = Run{run.ticket, 0, RunState::open}.pack();
      word = open;
      maybe_crash_at(CrashPoint::run_reopened);
      // The consumer withdraws a ticket and then closes its open runs. This code opens a run and then checks
      // the ticket, so at least one of the two closes a run that was withdrawn. That needs all four accesses
      // to be sequentially consistent.
      if (tickets()[slot] != run.ticket)
        word.compare_exchange_strong(open, Run{run.ticket, 0, RunState::done}.pack());
    }
  }
  ++header().rescans;
  // The worker may have been woken for a run that it never claimed, or may have been waking another.
  wake_all_workers(*this);
  // The worker may have died after it published a run and before it woke the consumer.
  futex_notify(header().batch_futex);
}

bool Ring::mark_fatal(std::int64_t sample) const {
  const std::uint32_t count = header().fatal_count;
  if (count >= header().fatal_samples.size()) return false;
  header().fatal_samples[count] = sample;
  header().fatal_count = count + 1;
  return true;
}

void Ring::shut_down() const {
  header().is_shut_down = 1;
  wake_all_workers(*this);
  futex_notify(header().batch_futex);
}

Extents& Extents::staging() {
  // A worker reads only its own rows' samples, so it does not ask for all the pages at once.
  if (!staging_) staging_ = std::make_unique<Extents>(ring_, false, &proto::Slot::staging_extent);
  return *staging_;
}

const Mapping& Extents::of(SlotId slot) {
  const Extent extent = Extent::unpack(ring_.slot(slot).*word_);
  Mapping& mapping = mappings_[slot];
  if (mapping.extent != extent) mapping = ring_.segment().map(extent, populate_);
  return mapping;
}

const Mapping& Extents::at_least(SlotId slot, std::uint64_t bytes, std::uint64_t keep) {
  if (const Mapping& present = of(slot); present.extent.bytes >= bytes) return present;
  const Mapping old = mappings_[slot];
  // Growing by at least half keeps a series of ever larger batches from costing quadratic time.
  const Extent extent = ring_.allocate(std::max(bytes, old.extent.bytes + old.extent.bytes / 2));
  maybe_crash_at(CrashPoint::extent_reserved);
  mappings_[slot] = ring_.segment().map(extent, populate_);
  std::copy_n(old.data.get(), std::min(keep, old.extent.bytes), mappings_[slot].data.get());
  ring_.slot(slot).*word_ = extent.pack();
  maybe_crash_at(CrashPoint::extent_replaced);
  ring_.segment().release(old.extent);
  return mappings_[slot];
}

void Extents::drop(SlotId slot) { ring_.segment().release(detach(slot)); }

Extent Extents::detach(SlotId slot) {
  mappings_[slot] = {};
  return Extent::unpack((ring_.slot(slot).*word_).exchange(0));
}

}  // namespace stoker::common
