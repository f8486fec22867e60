#include "daemon/worker/ring_sizing.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "common/resources.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::format_bytes;

/// A run of fewer bytes than this is not worth a claim of its own, unless its samples are slow to make.
constexpr std::uint64_t kRunBytes = 256U << 10U;
/// Small batches get a deeper ring, which wakes its workers less often, while it stays in the CPU's cache.
constexpr std::uint64_t kRingBytes = 4U << 20U;
/// A trainer holds one batch while it asks for the next. With this many slots, two more are being filled.
constexpr std::uint64_t kLeastCapacity = 4;
constexpr std::uint64_t kDeepest = 64;
/// A worker decodes about this many samples in the time of a few slow requests to a server, so the ring asks
/// for that many ahead. The next constant limits the memory that this may take.
constexpr std::uint64_t kRemoteSamples = 256;
constexpr std::uint64_t kRemoteRingBytes = 1U << 30U;
/// Each run has a buffer for a message. In a Python queue it must hold a traceback, so the runs are fewer.
constexpr std::uint32_t kMostPythonRuns = 32;
constexpr std::uint32_t kMessageBytes = 2048;
constexpr std::uint32_t kTracebackBytes = 16384;

/// Returns the size of a slot's first extent. It fits a batch, or only its ids if the fields are not fixed.
std::uint64_t slot_bytes(const proto::Spec& spec, const std::vector<proto::Field>& fields) {
  const std::size_t known = proto::all_fixed(fields) ? fields.size() : 0;
  for (const proto::Field& field : std::span(fields).first(known)) {
    constexpr std::uint64_t kLargestRow = std::uint64_t{1} << 32U;
    const std::uint64_t bytes = field.type.shape.bytes(field.type.dtype.value());
    if (bytes <= kLargestRow) continue;
    throw proto::BadSpec(concat("one sample's \"", field.name, "\", ", to_string(field.type), ", would take ",
                                format_bytes(bytes), "; the limit is ", format_bytes(kLargestRow)));
  }
  return proto::round_up(proto::field_offset(fields, known, {.rows = spec.batch_size}), proto::kGranule);
}

proto::RingShape shape_for(const proto::Spec& spec, std::uint64_t workers, const Filler& filler,
                           std::uint64_t bytes) {
  const bool python = filler.info().fields.at(0).type.kind == proto::FieldKind::object;
  // Where one worker fills a whole batch, each needs a slot, and another to go on with.
  std::uint64_t runs = 1;
  std::uint64_t capacity = 2 * workers + 2;
  if (proto::all_fixed(filler.info().fields) && !filler.needs_whole_batches()) {
    runs = std::clamp<std::uint64_t>(std::max(bytes / kRunBytes, filler.slow() ? 4 * workers : 1), 1,
                                     std::min(spec.batch_size, proto::kMaxRuns));
    const std::uint64_t deep = filler.slow() ? 0 : std::min(kRingBytes / bytes, kDeepest);
    capacity = std::max({kLeastCapacity, deep, 2 + (2 * workers + runs - 1) / runs});
  } else if (filler.divides_tickets() && workers > 1) {
    runs = std::min<std::uint64_t>({2 * workers, spec.batch_size, kMostPythonRuns});
  }
  if (filler.info().remote) {
    const std::uint64_t room = std::min(kRemoteRingBytes, common::Resources().available_memory().bytes / 8);
    const std::uint64_t wanted = 2 + workers * kRemoteSamples / spec.batch_size;
    capacity = std::max(capacity, std::min({wanted, room / bytes, kDeepest}));
  }
  return {spec.capacity.value_or(static_cast<std::uint32_t>(capacity)), static_cast<std::uint32_t>(workers),
          static_cast<std::uint32_t>(runs), python ? kTracebackBytes : kMessageBytes};
}

/// Small slots are reserved together, since each reservation reads the cgroup's limits.
void reserve_slots(const common::Ring& ring, std::uint64_t bytes, std::uint64_t total, Reporter& reporter) {
  constexpr std::uint64_t kReservationBytes = 16U << 20U;
  const std::uint64_t capacity = ring.shape().capacity;
  const std::uint64_t together = std::max<std::uint64_t>(kReservationBytes / bytes, 1);
  proto::Extent reserved;
  for (common::SlotId slot = 0; slot < capacity; ++slot) {
    if (slot % together == 0) {
      reporter.progress(
          concat("reserving the ring: ", format_bytes(slot * bytes), " of ", format_bytes(total)));
      reserved = ring.allocate(bytes * std::min(together, capacity - slot));
    }
    ring.slot(slot).extent = proto::Extent{reserved.offset + slot % together * bytes, bytes}.pack();
  }
}

}  // namespace

common::Ring make_ring(const proto::Spec& spec, const proto::Open& open, const Filler& filler, bool streams,
                       Reporter& reporter) {
  const std::uint64_t bytes = slot_bytes(spec, filler.info().fields);
  proto::RingShape shape = shape_for(spec, open.workers, filler, bytes);
  if (streams) {
    shape.readers = 1;
    // The reader names the bad samples of a whole batch.
    shape.message_bytes = kTracebackBytes;
    ++shape.workers;
    ++shape.runs;
    // One more slot is being staged while the others are filled.
    if (!spec.capacity) ++shape.capacity;
  }
  shape.capacity = open.capacity.value_or(shape.capacity);
  const std::uint64_t total =
      proto::ControlLayout(shape).bytes + std::min(bytes, UINT64_MAX >> 13U) * shape.capacity;
  // A segment cannot move, so one that may grow starts where it has room to.
  const std::uint64_t growth = proto::all_fixed(filler.info().fields) && !streams && !spec.batch_by
                                   ? bytes
                                   : common::Resources().available_memory().bytes / 8;
  try {
    common::Segment::check_available(total);
    common::check_allowance(total, open.allowance);
    common::Ring ring = common::Ring::create(shape, total + growth);
    reserve_slots(ring, bytes, total, reporter);
    ring.header().wants_hints = filler.info().reads_ahead ? 1 : 0;
    return ring;
  } catch (const common::OutOfMemory& error) {
    throw proto::BadSpec(concat("a ring of ", shape.capacity, " batches of ", format_bytes(bytes),
                                " does not fit in memory: ", error.what(), ". Lower ",
                                spec.batch_by ? "max_total, max_rows" : "batch_size", " or capacity."));
  }
}

}  // namespace stoker::daemon
