#pragma once

// A ring is the shared memory through which a consumer gives work to the workers and gets batches back. Each
// batch in progress occupies a slot. The consumer writes a ticket into the slot, which says what batch to
// make. The ticket's rows are divided into runs, and a worker claims one run at a time, fills it and
// publishes it.
//
// The queue of a stream has one more worker, the *reader*, and each ticket has one more run, the last, which
// only the reader may claim. It chooses the batch's samples and *stages* them, undecoded, in a second extent
// of the slot. The other runs wait for that.
//
// The ring is one segment. It starts with the control region, which is followed by an extent for each slot.
// An extent holds the batch itself. The control region has this layout:
//
//   RingHeader | WorkerRecord x workers | ticket number x slots | (Slot, run states, run messages) x slots
//
// All of it starts as zeros. Each word has one writer at a time and changes in one store, so a process that
// dies leaves nothing half done. Offsets are computed from a RingShape, which is sent over a socket, so a
// worker that corrupts the ring cannot change them.
//
// The protocol relies on the C++ memory model alone, so it also holds on a CPU that reorders more than x86-64
// does, such as Arm. An atomic access is sequentially consistent unless it says otherwise, and each word's
// comment says what it orders. Plain memory changes hands only through the states of the runs.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/field.hpp"
#include "proto/spec.hpp"

namespace stoker::proto {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

/// The alignment of tensors, and of words that different processes write. It is the size of a cache line.
inline constexpr std::size_t kAlignment = 64;
/// The offset and the size of an extent are multiples of this. It is the largest page size that Linux is
/// built with.
inline constexpr std::uint64_t kGranule = 65536;
inline constexpr std::uint32_t kMaxRuns = 256;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

struct RingShape {
  /// The number of slots for the stream's batches. The ring has one more, the last, for fetches.
  std::uint32_t capacity = 0;
  std::uint32_t workers = 0;
  std::uint32_t runs = 0;           ///< The most runs that a ticket is divided into.
  std::uint32_t message_bytes = 0;  ///< The size of each run's buffer for a message to the consumer.
  std::uint32_t readers = 0;  ///< It is 1 for a stream, and otherwise 0. `workers` and `runs` include it.

  /// Returns the number of workers that fill rows. That is also the reader's id.
  [[nodiscard]] std::uint32_t row_workers() const { return workers - readers; }
  /// Returns the most runs that have rows. That is also the number of the reader's run.
  [[nodiscard]] std::uint32_t row_runs() const { return runs - readers; }
};

/// The counters that one client keeps for the queue's status. A queue that is not shared has only one client.
struct alignas(kAlignment) ConsumerCounters {
  std::atomic<std::uint64_t> delivered;  ///< The number of samples that it has handed to the user.
  std::atomic<std::uint64_t> waited_ns;
};
inline constexpr std::uint32_t kMaxConsumers = 64;
inline constexpr std::uint32_t kEverySlot = UINT32_MAX;
inline constexpr std::uint32_t kWorkersPerIdleWord = 64;
inline constexpr std::uint32_t kIdleWords = kMaxWorkers / kWorkersPerIdleWord + 1;

struct RingHeader {
  // The consumer writes this group, except where a comment says otherwise. In a shared queue the scheduler is
  // the consumer, but the members write `epoch` and `consumers`.

  /// The number of the latest ticket. Tickets are numbered from 1. It is stored last, so a worker that has
  /// read it may read the numbers, lanes and runs of all tickets up to that one with relaxed loads.
  alignas(kAlignment) std::atomic<std::uint64_t> posted;
  /// A worker sets its bit here before it sleeps, and whoever wakes it clears the bit. The last word has room
  /// for a stream's reader. common/ring/idle_workers.hpp says why no wake-up is lost.
  alignas(kAlignment) std::array<std::atomic<std::uint64_t>, kIdleWords> idle_workers;
  /// While the consumer sleeps, this is 1 + the slot that it waits for, or kEverySlot. Otherwise it is 0. The
  /// consumer stores it and then reads the runs, and a worker stores its run and then reads it. One of them
  /// sees the other's store only because all four accesses are sequentially consistent.
  alignas(kAlignment) std::atomic<std::uint32_t> awaited_slot;
  /// The consumer sleeps on this futex. The workers and the supervisor notify it.
  std::atomic<std::uint32_t> batch_futex;
  /// The epoch that the consumer is reading. A worker's death counts against the restarts of this epoch.
  alignas(kAlignment) std::atomic<std::uint64_t> epoch;
  /// Increases while a shared queue waits for a slow member, so that the other members do not take their wait
  /// for a stall of the workers.
  std::atomic<std::uint64_t> slow_member_waits;
  std::array<ConsumerCounters, kMaxConsumers> consumers;

  // The supervisor writes this group.

  /// Becomes 1 when the queue has ended, which tells the workers to exit.
  alignas(kAlignment) std::atomic<std::uint32_t> is_shut_down;
  /// Increases with each tick of the supervisor, which shows the clients that it is alive.
  std::atomic<std::uint64_t> heartbeat;
  /// The most memory that this ring may use under the daemon's --max-ring-memory.
  std::atomic<std::uint64_t> allowance;
  /// Increases each time that a run of an older ticket becomes available, which makes workers scan those
  /// tickets again. The supervisor adds to it when it frees a dead worker's claims, and a worker does when it
  /// divides or stages a ticket. It changes after the run, so a scan that follows sees that run.
  std::atomic<std::uint32_t> rescans;
  /// The ids of the samples that have killed or stalled two workers. Workers treat them as bad without
  /// reading them. The count is stored after the id, and read before it.
  std::atomic<std::uint32_t> fatal_count;
  std::array<std::atomic<std::int64_t>, 1024> fatal_samples;

  /// The offset at which the last extent ends. Any process allocates an extent by adding to it.
  alignas(kAlignment) std::atomic<std::uint64_t> extents_end;

  /// With batch_by, the template stores a packed Extent here before any other process has the ring. That
  /// holds each sample's length as a double. Otherwise this is 0.
  std::atomic<std::uint64_t> lengths;

  // Hints are the sample ids of the latest tickets, in a circular buffer, from which workers read ahead. A
  // lost or wrong hint costs only time. The hints themselves are relaxed, since the store to `hints_given`
  // follows the writes, and the change of `hints_taken` follows the reads.

  /// The template sets this flag if the source can read ahead.
  alignas(kAlignment) std::atomic<std::uint32_t> wants_hints;
  std::atomic<std::uint64_t> hints_given;  ///< The number of hints that the consumer has written.
  std::atomic<std::uint64_t> hints_taken;  ///< The number of hints that the workers have taken.
  std::array<std::atomic<std::int64_t>, 4096> hints;
};

enum class Stage : std::uint8_t { idle, read, decode, ops };

/// A string that one process may read while another writes it. Such a read gives garbled text, and does no
/// other harm.
template <std::size_t Bytes>
struct LockFreeString {
  /// Stores the text, or only its end if it is longer than Bytes.
  void store(std::string_view text) {
    text.remove_prefix(text.size() - std::min(text.size(), Bytes));
    for (std::size_t at = 0; at < text.size(); at += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      text.copy(reinterpret_cast<char*>(&word), sizeof(word), at);
      words[at / sizeof(word)].store(word, std::memory_order_relaxed);
    }
    size.store(text.size(), std::memory_order_relaxed);
  }

  [[nodiscard]] std::string load() const {
    const std::size_t bytes = std::min<std::size_t>(size, Bytes);
    std::string text;
    for (std::size_t at = 0; at < bytes; at += sizeof(std::uint64_t)) {
      const std::uint64_t word = words[at / sizeof(word)];
      text.append(reinterpret_cast<const char*>(&word), std::min(sizeof(word), bytes - at));
    }
    return text;
  }

  std::atomic<std::uint64_t> size;
  std::array<std::atomic<std::uint64_t>, Bytes / sizeof(std::uint64_t)> words;
};

/// Shows what a worker is doing, for status and crash reports. While the worker lives, it writes every member
/// but `pid` and `futex`. The supervisor resets the record after the worker's death.
///
/// The worker's stores are relaxed, so the members of a running worker may be seen out of order. The
/// supervisor acts on them only once the worker has stood still for a timeout, or the kernel has reported its
/// death, and all of its stores are visible by then.
struct alignas(kAlignment) WorkerRecord {
  /// The supervisor stores the worker's pid here, and the worker claims nothing until then.
  std::atomic<std::uint32_t> pid;
  std::atomic<std::uint32_t> futex;  ///< The worker sleeps on this while it is idle.
  std::atomic<std::uint32_t> busy;   ///< Whether the worker is working on `sample`.
  /// It is 0 until the worker has started, and then increases with each sample and while the worker is idle.
  std::atomic<std::uint64_t> heartbeat;
  std::atomic<std::uint64_t> samples;  ///< The number of samples that the worker has begun.
  std::atomic<std::int64_t> sample;
  std::atomic<std::uint64_t> epoch;
  std::atomic<std::uint64_t> step;
  /// The low byte is a Stage, and the other bits are an index into `activities`.
  std::atomic<std::uint32_t> activity;
  LockFreeString<512> name;  ///< The name of `sample`.
  std::array<LockFreeString<120>, 64> activities;
  LockFreeString<120> function;  ///< The Python function that the worker's time is to be charged to, if any.
};

/// A range of bytes in the segment. It packs into one word, so that it can be replaced in one store.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;

  [[nodiscard]] std::uint64_t pack() const { return offset / kGranule << 28U | bytes / kGranule; }
  static Extent unpack(std::uint64_t word) {
    return {(word >> 28U) * kGranule, (word & 0xfffffffU) * kGranule};
  }
  bool operator==(const Extent&) const = default;
};

inline constexpr std::uint32_t kAnyLane = UINT32_MAX;

/// Describes the batch to make in a slot. The slot's extent starts with the sample id of each row. Next comes
/// a replacement id for each row, which a worker writes if it skips a bad sample. Then come the payload and
/// the batch's data.
struct Ticket {
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
  /// The position of the first row in the epoch. The rows of a fetch have no position, so their random draws
  /// depend on their ids.
  std::uint64_t position = 0;
  std::uint32_t rows = 0;
  std::uint32_t real_rows = 0;    ///< The rows after these are padding.
  std::uint64_t key = 0;          ///< A row's random draws are derived from this key and the row's position.
  std::uint32_t lane = kAnyLane;  ///< The id of the only worker that may claim the ticket, or kAnyLane.
  std::uint32_t payload_bytes = 0;

  bool operator==(const Ticket&) const = default;
};

/// Describes one tensor of a batch whose size was not known when the queue opened. The parts are listed in
/// the slot's extent, after the batch's data.
struct Part {
  std::uint64_t offset = 0;
  std::uint32_t field = 0;
  DType dtype = DType::uint8;
  Shape shape;
};

/// Says where in a slot's extent the list of parts is, and how long it is.
struct Manifest {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
};

/// Says how a ticket is shared out in a queue whose batches have no layout until their first rows are made.
/// It packs into one word. Until a worker stores a Division with the ticket's number, only the first run may
/// be claimed, and its worker lays the batch out.
struct Division {
  std::uint64_t ticket = 0;
  /// The run whose worker fills the whole batch. If there is none, the batch is laid out, and each run's
  /// worker fills its own rows.
  std::optional<std::uint32_t> taken_over_by;

  [[nodiscard]] std::uint64_t pack() const {
    return ticket << 16U | (taken_over_by ? *taken_over_by + 1 : 0);
  }
  static Division unpack(std::uint64_t word) {
    const auto run = static_cast<std::uint32_t>(word & 0xffffU);
    return {word >> 16U, run == 0 ? std::nullopt : std::optional(run - 1)};
  }
};

/// Describes what a stream's reader has made of a ticket. It has written the rows' ids in place of the
/// requested ones. The staging extent has the samples, then the cursors that follow the batch, and then the
/// ids of the dropped samples.
struct Staged {
  std::uint32_t rows =
      0;  ///< These replace the ticket's. There are none if the stream has ended, or has failed.
  std::uint32_t real_rows = 0;
  std::uint32_t cursor_words = 0;
  std::uint32_t dropped = 0;  ///< The number of bad samples that were skipped without taking a row.
  std::uint64_t sample_bytes = 0;

  /// Returns the ticket of the batch that is really made.
  [[nodiscard]] Ticket applied_to(Ticket ticket) const {
    ticket.rows = rows;
    ticket.real_rows = real_rows;
    ticket.payload_bytes = 0;
    return ticket;
  }
};

/// The consumer owns a slot until it opens the runs, and again once all of them are published. In between, a
/// worker may replace the extent or write the manifest only while no other run can be claimed.
struct alignas(kAlignment) Slot {
  /// It is stored after the new extent has been reserved and the old one's start copied into it.
  std::atomic<std::uint64_t> extent;
  /// A copy of the ticket's lane, which a worker has to read before it has a claim. If the worker reads a
  /// later ticket's lane, its claim fails on the ticket's number.
  std::atomic<std::uint32_t> lane;
  Ticket ticket;
  Manifest manifest;
  /// A Division. Only a worker that has claimed one of the runs writes it. The store releases the batch's
  /// layout to the workers of the later runs, which load it before they read the manifest.
  std::atomic<std::uint64_t> division;
  /// Only the reader writes these two, while it has claimed its run.
  std::atomic<std::uint64_t> staging_extent;
  Staged staged;
};

enum class RunState : std::uint8_t {
  done,  ///< The run is published, withdrawn or unused.
  open,
  claimed,
  done_with_message,  ///< The run is published, and its buffer holds a message for the consumer.
};

/// The state of a run of rows. It packs into one word, so that one compare-and-swap both claims the run and
/// records the worker, and fails if the slot has gone on to a later ticket.
///
/// The word orders all plain accesses to the slot and its extents:
///
/// - The store that opens a run releases the ticket and its ids, and the claim acquires them.
/// - The store that publishes a run releases the rows and the message. The consumer acquires them when it
///   finds the slot settled, which also puts its next writes after the worker's last reads. In the same way,
///   workers acquire the staged samples from the reader's run.
/// - A dead worker has released nothing. Its run is opened again only after the kernel has reported its
/// death,
///   and that comes after its last store.
struct Run {
  std::uint64_t ticket = 0;
  std::uint32_t worker = 0;
  RunState state = RunState::done;

  [[nodiscard]] std::uint64_t pack() const {
    return ticket << 16U | worker << 2U | static_cast<std::uint32_t>(state);
  }
  static Run unpack(std::uint64_t word) {
    return {word >> 16U, static_cast<std::uint32_t>(word & 0xffffU) >> 2U, static_cast<RunState>(word & 3U)};
  }
};

/// The offsets of the parts of the control region, in bytes.
struct ControlLayout {
  explicit ControlLayout(const RingShape& shape)
      : tickets(workers + shape.workers * sizeof(WorkerRecord)),
        slots(tickets + round_up((shape.capacity + 1) * sizeof(std::uint64_t), kAlignment)),
        messages(sizeof(Slot) + round_up(shape.runs * sizeof(std::uint64_t), kAlignment)),
        slot_stride(round_up(messages + std::uint64_t{shape.runs} * shape.message_bytes, kAlignment)),
        bytes(round_up(slots + (shape.capacity + 1) * slot_stride, kGranule)) {}

  std::uint64_t workers = sizeof(RingHeader);
  std::uint64_t tickets;
  std::uint64_t slots;
  std::uint64_t messages;  ///< This offset counts from the start of a Slot.
  std::uint64_t slot_stride;
  std::uint64_t bytes;
};

inline constexpr std::int64_t kNoReplacement = -1;

constexpr std::uint64_t replacements_offset(const Ticket& ticket) {
  return ticket.rows * sizeof(std::int64_t);
}
constexpr std::uint64_t payload_offset(const Ticket& ticket) { return 2 * replacements_offset(ticket); }
constexpr std::uint64_t data_offset(const Ticket& ticket) {
  return round_up(payload_offset(ticket) + ticket.payload_bytes, kAlignment);
}

/// Returns the offset of field `index` in the extent, for a queue whose fields are all fixed. An index one
/// past the last field gives the size that the extent needs.
inline std::uint64_t field_offset(std::span<const Field> fields, std::size_t index, const Ticket& ticket) {
  std::uint64_t offset = data_offset(ticket);
  for (const Field& field : fields.first(index)) {
    offset += round_up(ticket.rows * field.type.shape.bytes(field.type.dtype.value()), kAlignment);
  }
  return offset;
}

}  // namespace stoker::proto
