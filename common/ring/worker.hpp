#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/clock.hpp"
#include "common/random.hpp"
#include "common/ring/ring.hpp"

namespace stoker::common {

/// A worker's hold on rows [begin, end) of a ticket.
struct Claim {
  SlotId slot = 0;
  std::uint32_t run = 0;
  std::uint64_t number = 0;
  proto::Ticket ticket;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  bool fetch = false;

  /// What a row's draws come from. The stream for a seed never changes, so neither may this.
  [[nodiscard]] std::uint64_t key(std::uint32_t row, std::int64_t id) const {
    return derive(ticket.key, fetch ? static_cast<std::uint64_t>(id) : ticket.position + row);
  }
};

/// One worker's side of a ring's protocol.
class RingWorker {
 public:
  RingWorker(const Ring& ring, WorkerId id) : ring_(ring), record_(ring.worker(id)), id_(id) {
    ++record_.heartbeat;
  }

  /// Takes the next unclaimed rows, or nothing if no ticket is open. A fetch goes first, then the oldest.
  /// The claim names its worker in the same store, so the supervisor can free it after a death.
  std::optional<Claim> try_claim();
  /// After try_claim gave nothing: sleeps until there may be work, for at most `limit`.
  void wait(Seconds limit);
  /// The next ids that some worker will be asked for, and that no other has taken: as many as `room` holds.
  std::span<std::int64_t> take_hints(std::span<std::int64_t> room);
  /// Posts a sample that it only reads ahead, so that a stall there is blamed on the right one.
  void touch_sample(std::int64_t id, std::string_view name);
  /// Posts the sample in hand, for status and crash reports. Throws BadSample if it is known to kill workers.
  void begin_sample(std::int64_t id, std::string_view name);
  void end_sample() { record_.busy.store(0, std::memory_order_relaxed); }
  /// Hands the rows over in one store. A note, of at most note_room() bytes, goes with them.
  void publish(const Claim& claim, std::string_view note = {});

  [[nodiscard]] std::size_t note_room() const { return ring_.shape().note_bytes - sizeof(std::uint32_t); }

 private:
  std::optional<Claim> claim_in(SlotId slot, std::uint64_t number);

  const Ring& ring_;
  proto::WorkerRecord& record_;
  WorkerId id_;
  std::uint64_t exhausted_ = 0;  ///< No ticket up to this number has an open run.
  std::uint64_t seen_ = 0;       ///< The latest ticket at the last try_claim.
  std::uint32_t offers_ = 0;     ///< The header's, at the last try_claim.
};

}  // namespace stoker::common
