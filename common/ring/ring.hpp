#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/ring/segment.hpp"
#include "proto/ring_layout.hpp"

namespace stoker::common {

using SlotId = std::uint32_t;
using WorkerId = std::uint32_t;

/// What a worker's record says at one moment. While the worker runs, the members may be of
/// neighbouring samples.
struct WorkerSnapshot {
  std::uint64_t heartbeat = 0;
  std::optional<std::int64_t> sample{};
  std::string name{};
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
};

/// Throws OutOfMemory if a ring of `bytes` is more than the daemon's cap allows it.
void check_allowance(std::uint64_t bytes, std::uint64_t allowance);

/// A process's view of a ring's control region. RingConsumer and RingWorker act on it.
class Ring {
 public:
  /// Throws BadMessage if the shape is absurd or the segment too small for it.
  Ring(Segment segment, const proto::RingShape& shape);

  /// A new ring with no extents yet. `room` is what the segment is expected to grow to.
  static Ring create(const proto::RingShape& shape, std::uint64_t room);

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const proto::RingShape& shape() const { return shape_; }
  [[nodiscard]] SlotId fetch_slot() const { return shape_.capacity; }

  [[nodiscard]] proto::RingHeader& header() const { return *at<proto::RingHeader>(0); }
  [[nodiscard]] proto::WorkerRecord& worker(WorkerId id) const {
    return at<proto::WorkerRecord>(layout_.workers)[id];
  }
  /// The number of each slot's ticket, or 0 where it has none. The consumer writes them.
  [[nodiscard]] std::span<proto::Word<std::uint64_t>> tickets() const {
    return {at<proto::Word<std::uint64_t>>(layout_.tickets), shape_.capacity + 1};
  }
  [[nodiscard]] proto::Slot& slot(SlotId id) const { return *at<proto::Slot>(slot_offset(id)); }
  [[nodiscard]] std::span<proto::Word<std::uint64_t>> runs(SlotId id) const {
    return {at<proto::Word<std::uint64_t>>(slot_offset(id) + sizeof(proto::Slot)), shape_.runs};
  }
  /// A run's note: its length as 32 bits, and then its bytes.
  [[nodiscard]] std::span<char> note(SlotId id, std::uint32_t run) const {
    return {at<char>(slot_offset(id) + layout_.notes + std::uint64_t{run} * shape_.note_bytes),
            shape_.note_bytes};
  }

  /// Whether no run of the slot is open or claimed. If so, what the workers wrote can be read.
  [[nodiscard]] bool settled(SlotId id) const;
  /// What the workers left with a settled slot, in the order of their rows.
  [[nodiscard]] std::vector<std::string> notes(SlotId id) const;
  /// How many of the stream's batches wait for the consumer.
  [[nodiscard]] std::uint32_t ready() const;
  [[nodiscard]] WorkerSnapshot look_at(WorkerId id) const;

  /// Reserves a new extent. Throws OutOfMemory.
  [[nodiscard]] proto::Extent allocate(std::uint64_t bytes) const;

  /// Lets a new worker begin. The supervisor only, as are the next three.
  void admit(WorkerId id, int pid) const;
  /// Offers a worker's claims to the others. The kernel must have confirmed its death.
  void free_claims(WorkerId id) const;
  /// Makes workers take the sample for a bad one. Returns false if the list of those is full.
  [[nodiscard]] bool condemn(std::int64_t sample) const;
  /// Ends the queue, and wakes all who wait on it.
  void seal() const;

 private:
  template <class T>
  [[nodiscard]] T* at(std::uint64_t offset) const {
    return reinterpret_cast<T*>(control_.data.get() + offset);
  }
  [[nodiscard]] std::uint64_t slot_offset(SlotId id) const {
    return layout_.slots + id * layout_.slot_stride;
  }

  Segment segment_;
  proto::RingShape shape_;
  proto::ControlLayout layout_;
  Mapping control_;
};

/// One consumer's or worker's mappings of the slots' extents. Only a slot's owner may use them.
class Extents {
 public:
  Extents(const Ring& ring, bool populate)
      : ring_(ring), mappings_(ring.tickets().size()), populate_(populate) {}

  [[nodiscard]] const Ring& ring() const { return ring_; }
  /// The slot's present extent. Throws BadMessage if the ring names one that is not there.
  const Mapping& of(SlotId slot);
  /// The same, after replacing it if it is smaller than `bytes`. The first `keep` bytes carry over.
  /// Throws OutOfMemory.
  const Mapping& at_least(SlotId slot, std::uint64_t bytes, std::uint64_t keep);
  /// Leaves the slot with no extent, and gives the memory back.
  void drop(SlotId slot);

 private:
  const Ring& ring_;
  std::vector<Mapping> mappings_;
  bool populate_;
};

}  // namespace stoker::common
