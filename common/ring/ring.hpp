#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/ring/segment.hpp"
#include "proto/ring_layout.hpp"

namespace stoker::common {

using SlotId = std::uint32_t;
using WorkerId = std::uint32_t;
using ConsumerId = std::uint32_t;

/// A copy of a worker's record. It is not taken atomically, so while the worker runs, the members may belong
/// to consecutive samples.
struct WorkerProgress {
  std::uint64_t heartbeat = 0;
  std::optional<std::int64_t> sample{};
  std::string name{};
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
};

/// Throws OutOfMemory if a ring of `bytes` exceeds its allowance, which is what --max-ring-memory leaves for
/// it.
void check_allowance(std::uint64_t bytes, std::uint64_t allowance);

/// One process's mapping of a ring's control region. RingConsumer and RingWorker implement the two sides of
/// the protocol on it. proto/ring_layout.hpp defines the terms.
class Ring {
 public:
  /// Maps an existing ring. Throws BadMessage if the shape is invalid or the segment is too small for it.
  Ring(Segment segment, const proto::RingShape& shape);

  /// Makes a ring that has no extents yet. `expected_bytes` is the size that the segment is expected to grow
  /// to.
  static Ring create(const proto::RingShape& shape, std::uint64_t expected_bytes);

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] const proto::RingShape& shape() const { return shape_; }
  [[nodiscard]] SlotId fetch_slot() const { return shape_.capacity; }
  /// Returns whether a stream's reader stages the slot's samples before the workers fill it.
  [[nodiscard]] bool is_streamed(SlotId id) const { return shape_.readers > 0 && id != fetch_slot(); }

  [[nodiscard]] proto::RingHeader& header() const { return *at<proto::RingHeader>(0); }
  [[nodiscard]] proto::WorkerRecord& worker(WorkerId id) const {
    return at<proto::WorkerRecord>(layout_.workers)[id];
  }
  /// Returns the number of each slot's ticket, which is 0 if the slot has none. Only the consumer writes
  /// them.
  [[nodiscard]] std::span<std::atomic<std::uint64_t>> tickets() const {
    return {at<std::atomic<std::uint64_t>>(layout_.tickets), shape_.capacity + 1};
  }
  [[nodiscard]] proto::Slot& slot(SlotId id) const { return *at<proto::Slot>(slot_offset(id)); }
  [[nodiscard]] std::span<std::atomic<std::uint64_t>> runs(SlotId id) const {
    return {at<std::atomic<std::uint64_t>>(slot_offset(id) + sizeof(proto::Slot)), shape_.runs};
  }
  /// Returns a run's message buffer, which holds a 32-bit length and then an encoded proto::Message.
  [[nodiscard]] std::span<char> message(SlotId id, std::uint32_t run) const {
    return {at<char>(slot_offset(id) + layout_.messages + std::uint64_t{run} * shape_.message_bytes),
            shape_.message_bytes};
  }

  /// Returns whether the slot is settled, which means that none of its runs is open or claimed. What the
  /// workers wrote can then be read.
  [[nodiscard]] bool settled(SlotId id) const;
  /// Returns the encoded messages that the workers published in a settled slot, in the order of their rows.
  [[nodiscard]] std::vector<std::string> messages(SlotId id) const;
  /// Returns how many of the stream's batches are filled and wait for the consumer.
  [[nodiscard]] std::uint32_t ready() const;
  [[nodiscard]] WorkerProgress progress_of(WorkerId id) const;

  /// Reserves a new extent. Throws OutOfMemory.
  [[nodiscard]] proto::Extent allocate(std::uint64_t bytes) const;

  /// Keeps the samples' lengths for batch_by in an extent. Only the template may call it. Throws OutOfMemory.
  void store_lengths(std::span<const double> lengths) const;
  /// Returns a copy of those lengths. Throws BadMessage unless the ring has that many.
  [[nodiscard]] std::vector<double> load_lengths(std::uint64_t count) const;

  /// Lets a new worker start to claim runs. Only the supervisor may call this method and the next three.
  void register_worker(WorkerId id, int pid) const;
  /// Opens the runs that a dead worker had claimed, for other workers to take. The kernel must have confirmed
  /// its death.
  void free_claims(WorkerId id) const;
  /// Makes workers treat the sample as bad without reading it. Returns false if the list of such samples is
  /// full.
  [[nodiscard]] bool mark_fatal(std::int64_t sample) const;
  /// Marks the queue as ended, and wakes every process that waits on the ring.
  void shut_down() const;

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

/// One process's mappings of the slots' extents. Only the current owner of a slot may use its mapping.
class Extents {
 public:
  using Word = std::atomic<std::uint64_t> proto::Slot::*;

  /// `word` chooses between the extents of the batches and those of the staged samples.
  Extents(const Ring& ring, bool populate, Word word = &proto::Slot::extent)
      : ring_(ring), mappings_(ring.tickets().size()), populate_(populate), word_(word) {}

  [[nodiscard]] const Ring& ring() const { return ring_; }
  /// Returns this process's mappings of the extents in which a stream's samples are staged.
  Extents& staging();
  /// Returns the mapping of the slot's current extent. Throws BadMessage if that lies outside the segment.
  const Mapping& of(SlotId slot);
  /// Like `of`, but it first replaces an extent that is smaller than `bytes`, and copies the first `keep`
  /// bytes into the new one. Throws OutOfMemory.
  const Mapping& at_least(SlotId slot, std::uint64_t bytes, std::uint64_t keep);
  /// Leaves the slot with no extent, and frees the memory.
  void drop(SlotId slot);
  /// Leaves the slot with no extent, and returns the extent that it had. The caller must release that.
  proto::Extent detach(SlotId slot);

 private:
  const Ring& ring_;
  std::vector<Mapping> mappings_;
  bool populate_;
  Word word_;
  std::unique_ptr<Extents> staging_;
};

}  // namespace stoker::common
