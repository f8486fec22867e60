#pragma once

// A ring is one segment: a control region, and then an extent for each slot.
//
//   RingHeader | WorkerRecord x workers | ticket number x slots | (Slot, run words, notes) x slots
//
// All of it starts as zeros. Each word has one writer at a time and changes in one store, so no death
// leaves anything half done. Offsets come from RingShape, which travels by socket, never from the ring.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "proto/field.hpp"

namespace stoker::proto {

template <class T>
using Word = std::atomic<T>;
static_assert(Word<std::uint64_t>::is_always_lock_free);

/// Of tensors, and of words that different processes write.
inline constexpr std::size_t kAlignment = 64;
/// Of extents: the largest page size that Linux is built with.
inline constexpr std::uint64_t kGranule = 65536;
inline constexpr std::uint32_t kMaxRuns = 256;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

struct RingShape {
  std::uint32_t capacity = 0;  ///< Slots for the stream. One more, the last, is for fetch.
  std::uint32_t workers = 0;
  std::uint32_t runs = 0;        ///< The most that a ticket is cut into.
  std::uint32_t note_bytes = 0;  ///< Room for each run's note.
};

/// One consumer's counters. A queue that is not shared uses the first.
struct alignas(kAlignment) Seat {
  Word<std::uint64_t> delivered;  ///< Samples handed to the user.
  Word<std::uint64_t> waited_ns;
};
inline constexpr std::uint32_t kSeats = 64;
inline constexpr std::uint32_t kEverySlot = UINT32_MAX;

struct RingHeader {
  // The consumer writes these. In a shared queue the scheduler does, but members write `epoch` and `seats`.
  alignas(kAlignment) Word<std::uint64_t> posted;  ///< The latest ticket's number.
  Word<std::uint32_t> work_bell;                   ///< Workers sleep on it. The supervisor rings it too.
  Word<std::uint32_t> sleepers;                    ///< A worker sets it; whoever wakes them clears it.
  alignas(kAlignment)
      Word<std::uint32_t> awaited;  ///< 1 + the slot that the consumer sleeps for, kEverySlot, or 0.
  Word<std::uint32_t> batch_bell;   ///< The consumer sleeps on it, and the others ring it.
  alignas(kAlignment)
      Word<std::uint64_t> epoch;  ///< The one that it reads, whose restarts a death is charged to.
  Word<std::uint64_t>
      holdups;  ///< Moves while the scheduler waits for one member, and so holds up the others.
  std::array<Seat, kSeats> seats;

  // The supervisor writes these.
  alignas(kAlignment) Word<std::uint32_t> sealed;  ///< The queue has ended: workers leave.
  Word<std::uint64_t> heartbeat;                   ///< Counts its ticks.
  Word<std::uint64_t> allowance;  ///< The most memory that the daemon's cap leaves this ring.
  Word<std::uint32_t> offers;     ///< Counts the times that it freed a dead worker's claims.
  Word<std::uint32_t> lethal_count;
  std::array<Word<std::int64_t>, 1024> lethal;  ///< Samples that kill workers, and so are bad without a try.

  /// The end of the last extent. Whoever needs a new one adds to it.
  alignas(kAlignment) Word<std::uint64_t> end;

  // The ids of the latest tickets, for workers to read ahead. One that is lost or wrong costs only time.
  alignas(kAlignment) Word<std::uint32_t> wants_hints;  ///< The template sets it.
  Word<std::uint64_t> hints_given;                      ///< The consumer counts them,
  Word<std::uint64_t> hints_taken;                      ///< and the workers.
  std::array<Word<std::int64_t>, 4096> hints;
};

enum class Stage : std::uint8_t { idle, read, decode, ops };

/// Text that may be read while it is written, which garbles it and no more.
template <std::size_t Bytes>
struct SharedText {
  /// It keeps the end of a text that is too long.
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

  Word<std::uint64_t> size;
  std::array<Word<std::uint64_t>, Bytes / sizeof(std::uint64_t)> words;
};

/// What a worker is doing, for status and crash reports. While it lives, it writes all but `pid`.
struct alignas(kAlignment) WorkerRecord {
  Word<std::uint32_t> pid;        ///< The supervisor admits a worker by storing this.
  Word<std::uint32_t> busy;       ///< Whether `sample` is in hand.
  Word<std::uint64_t> heartbeat;  ///< 0 until it has started. Moves with each sample, and while it idles.
  Word<std::uint64_t> samples;    ///< How many it has begun.
  Word<std::int64_t> sample;
  Word<std::uint64_t> epoch;
  Word<std::uint64_t> step;
  Word<std::uint32_t> activity;  ///< A Stage in the low byte, and above it an index of `activities`.
  SharedText<512> name;          ///< The sample's.
  std::array<SharedText<120>, 64> activities;
};

/// A range of the segment, which packs into one word.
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

/// An order to fill a slot. The slot's extent starts with its sample ids, then a replacement for each
/// row, which workers write where bad samples are skipped, and then its payload.
struct Ticket {
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
  std::uint64_t position = 0;  ///< Of the first row. A fetch's rows have none, and draw by their ids.
  std::uint32_t rows = 0;
  std::uint32_t real_rows = 0;    ///< The rest are padding.
  std::uint64_t key = 0;          ///< With a row's position, what its draws come from.
  std::uint32_t lane = kAnyLane;  ///< The only worker that may take it.
  std::uint32_t payload_bytes = 0;

  bool operator==(const Ticket&) const = default;
};

/// One tensor of a batch whose size was not known at open. A slot lists them after its data.
struct Part {
  std::uint64_t offset = 0;
  std::uint32_t field = 0;
  DType dtype = DType::uint8;
  Shape shape;
};

/// Where a slot's parts are.
struct Manifest {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
};

/// The consumer owns a slot until it opens the runs, and again once all are published. In between,
/// only the holder of a ticket's only run may replace the extent or write the manifest.
struct alignas(kAlignment) Slot {
  Word<std::uint64_t> extent;
  Word<std::uint32_t> lane;  ///< The ticket's, which a worker must read before it has a claim.
  Ticket ticket;
  Manifest manifest;
};

enum class RunState : std::uint8_t {
  done,  ///< Published, withdrawn or unused.
  open,
  claimed,
  noted,  ///< Published, with a note for the consumer.
};

/// The state of a run of rows, which packs into one word: a claim names its worker in the same store,
/// and cannot land on a later ticket of the same slot.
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

/// The offsets in the control region.
struct ControlLayout {
  explicit ControlLayout(const RingShape& shape)
      : tickets(workers + shape.workers * sizeof(WorkerRecord)),
        slots(tickets + round_up((shape.capacity + 1) * sizeof(std::uint64_t), kAlignment)),
        notes(sizeof(Slot) + round_up(shape.runs * sizeof(std::uint64_t), kAlignment)),
        slot_stride(round_up(notes + std::uint64_t{shape.runs} * shape.note_bytes, kAlignment)),
        bytes(round_up(slots + (shape.capacity + 1) * slot_stride, kGranule)) {}

  std::uint64_t workers = sizeof(RingHeader);
  std::uint64_t tickets;
  std::uint64_t slots;
  std::uint64_t notes;  ///< From the start of a Slot.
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

/// Where a queue of fixed fields keeps field `index`. One past the last field gives the extent's size.
inline std::uint64_t field_offset(std::span<const Field> fields, std::size_t index, const Ticket& ticket) {
  std::uint64_t offset = data_offset(ticket);
  for (const Field& field : fields.first(index)) {
    offset += round_up(ticket.rows * field.type.shape.bytes(field.type.dtype.value()), kAlignment);
  }
  return offset;
}

}  // namespace stoker::proto
