#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/clock.hpp"
#include "common/random.hpp"
#include "common/ring/ring.hpp"

namespace stoker::common {

/// A worker's exclusive right to fill the rows [begin, end) of a ticket. A stream's reader claims no rows.
struct Claim {
  SlotId slot = 0;
  std::uint32_t run = 0;
  std::uint64_t number = 0;
  proto::Ticket ticket;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  bool fetch = false;
  /// Whether this worker lays the batch out, if its fields are not fixed. Otherwise another worker has.
  bool lays_out = true;

  [[nodiscard]] bool is_partial() const { return end - begin < ticket.rows; }
  /// Returns the key of a row's random draws. The stream for a seed depends on it, so it must never change.
  [[nodiscard]] std::uint64_t key(std::uint32_t row, std::int64_t id) const {
    return derive(ticket.key, fetch ? static_cast<std::uint64_t>(id) : ticket.position + row);
  }
};

/// One worker's side of the ring's protocol.
class RingWorker {
 public:
  /// `divides_tickets` says that a ticket's later runs wait for a proto::Division. All of a ring's workers
  /// must agree on it.
  RingWorker(const Ring& ring, WorkerId id, bool divides_tickets = false)
      : ring_(ring), record_(ring.worker(id)), id_(id), divides_tickets_(divides_tickets) {
    ++record_.heartbeat;
  }

  /// Claims the next open run, or returns nothing if there is none. A fetch goes first, and then the oldest
  /// ticket. The store that claims the run also records the worker, so the supervisor can free the claim if
  /// the worker dies. If another run is left open, an idle worker is woken for it.
  std::optional<Claim> try_claim();
  /// Lets other workers claim the ticket's later runs. Call it once the slot has the whole batch's layout.
  void divide(const Claim& claim);
  /// Widens the claim to the whole ticket, which the caller must then lay out and fill. It closes the other
  /// runs, waits for those that are being filled, and drops their messages. Returns false if another worker
  /// has taken the ticket over or the queue has ended, and then the caller only publishes its claim.
  bool take_over(Claim& claim);
  /// Sleeps until there may be work, for at most `limit`. Call it after try_claim has returned nothing.
  void wait(Seconds limit);
  /// Takes the next sample ids to read ahead, as many as fit in `buffer`. Each hint goes to only one worker.
  std::span<std::int64_t> take_hints(std::span<std::int64_t> buffer);
  /// Records a sample that the worker only reads ahead, so that a stall is reported for the right sample.
  void begin_read_ahead(std::int64_t id, std::string_view name);
  /// Records the current sample, for status and crash reports. Throws BadSample if it is known to kill
  /// workers.
  void begin_sample(std::int64_t id, std::string_view name);
  /// Counts samples that are read together with the current one.
  void count_more_samples(std::uint64_t count) {
    record_.samples.fetch_add(count, std::memory_order_relaxed);
  }
  void end_sample() { record_.busy.store(0, std::memory_order_relaxed); }
  /// Hands the rows to the consumer in one store, with an optional encoded message of at most
  /// max_message_bytes().
  void publish(const Claim& claim, std::string_view message = {});

  [[nodiscard]] std::size_t max_message_bytes() const {
    return ring_.shape().message_bytes - sizeof(std::uint32_t);
  }

 private:
  struct OpenRun {
    SlotId slot;
    std::uint64_t number;
    std::uint32_t run;
  };

  /// Returns the run that this worker should claim next, if there is one.
  std::optional<OpenRun> find_open_run();
  /// Returns the ticket's first run that this worker may claim now, if there is one.
  [[nodiscard]] std::optional<OpenRun> open_run_in(SlotId slot, std::uint64_t number) const;
  /// Claims the run unless another worker has, and returns a claim that has no rows yet.
  std::optional<Claim> claim_run(const OpenRun& open);
  /// Gives the claim its rows. Returns false if there is nothing to fill.
  bool assign_rows(Claim& claim);
  /// Returns whether the reader has finished with the ticket.
  [[nodiscard]] bool is_staged(SlotId slot, std::uint64_t number) const;
  /// Makes the other workers look at older tickets again, and wakes one of them.
  void announce_runs();
  [[nodiscard]] bool is_reader() const { return id_ == ring_.shape().row_workers(); }
  /// Returns how the slot's ticket is shared out, or nothing if that has not been decided.
  [[nodiscard]] std::optional<proto::Division> division_of(SlotId slot, std::uint64_t number) const;
  [[nodiscard]] bool may_claim(SlotId slot, std::uint64_t number, std::uint32_t run) const;

  const Ring& ring_;
  proto::WorkerRecord& record_;
  WorkerId id_;
  bool divides_tickets_;
  std::uint64_t exhausted_ = 0;  ///< No ticket up to this number has an open run.
  std::uint64_t seen_ = 0;       ///< The number of the latest ticket at the last try_claim.
  std::uint32_t rescans_ = 0;    ///< The header's rescans at the last try_claim.
};

}  // namespace stoker::common
