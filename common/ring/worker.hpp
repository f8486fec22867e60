#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/clock.hpp"
#include "common/random.hpp"
#include "common/ring/ring.hpp"

namespace stoker::common {

/// A worker's exclusive right to fill the rows [begin, end) of a ticket.
struct Claim {
  SlotId slot = 0;
  std::uint32_t run = 0;
  std::uint64_t number = 0;
  proto::Ticket ticket;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  bool fetch = false;

  /// Returns the key of a row's random draws. The stream for a seed depends on it, so it must never change.
  [[nodiscard]] std::uint64_t key(std::uint32_t row, std::int64_t id) const {
    return derive(ticket.key, fetch ? static_cast<std::uint64_t>(id) : ticket.position + row);
  }
};

/// One worker's side of the ring's protocol.
class RingWorker {
 public:
  RingWorker(const Ring& ring, WorkerId id) : ring_(ring), record_(ring.worker(id)), id_(id) {
    ++record_.heartbeat;
  }

  /// Claims the next open run, or returns nothing if there is none. A fetch goes first, and then the oldest
  /// ticket. The store that claims the run also records the worker, so the supervisor can free the claim if
  /// the worker dies.
  std::optional<Claim> try_claim();
  /// Sleeps until there may be work, for at most `limit`. Call it after try_claim has returned nothing.
  void wait(Seconds limit);
  /// Takes the next sample ids to read ahead, as many as fit in `buffer`. Each hint goes to only one worker.
  std::span<std::int64_t> take_hints(std::span<std::int64_t> buffer);
  /// Records a sample that the worker only reads ahead, so that a stall is reported for the right sample.
  void begin_read_ahead(std::int64_t id, std::string_view name);
  /// Records the current sample, for status and crash reports. Throws BadSample if it is known to kill
  /// workers.
  void begin_sample(std::int64_t id, std::string_view name);
  void end_sample() { record_.busy.store(0, std::memory_order_relaxed); }
  /// Hands the rows to the consumer in one store, with an optional encoded message of at most
  /// max_message_bytes().
  void publish(const Claim& claim, std::string_view message = {});

  [[nodiscard]] std::size_t max_message_bytes() const {
    return ring_.shape().message_bytes - sizeof(std::uint32_t);
  }

 private:
  std::optional<Claim> claim_in(SlotId slot, std::uint64_t number);

  const Ring& ring_;
  proto::WorkerRecord& record_;
  WorkerId id_;
  std::uint64_t exhausted_ = 0;     ///< No ticket up to this number has an open run.
  std::uint64_t seen_ = 0;          ///< The number of the latest ticket at the last try_claim.
  std::uint32_t claims_freed_ = 0;  ///< The header's claims_freed at the last try_claim.
};

}  // namespace stoker::common
