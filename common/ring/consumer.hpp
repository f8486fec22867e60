#pragma once

#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/ring/ring.hpp"
#include "proto/batch_request.hpp"

namespace stoker::common {

/// The consumer's side of the ring's protocol. A ring has one RingConsumer, which one thread at a time may
/// use.
class RingConsumer {
 public:
  explicit RingConsumer(const Ring& ring) : ring_(ring) {}

  /// Writes the request into a settled slot and posts its ticket. `fields` are the queue's fields. Throws
  /// OutOfMemory if the slot's extent cannot grow to fit.
  void post(SlotId slot, const proto::BatchRequest& request, std::span<const proto::Field> fields,
            Extents& extents);
  /// Gives the workers the ids of a ticket that is about to be posted, if they read ahead.
  void hint(std::span<const std::int64_t> ids);
  /// Opens the runs of a settled slot for the workers to claim. The ticket's ids must already be in its
  /// extent. Sleeping workers may not be woken until a later ticket is posted or the consumer waits.
  void post(SlotId slot, const proto::Ticket& ticket);
  /// Takes back the runs that no worker has claimed. The consumer owns the slot again once it is settled.
  void withdraw(SlotId slot);
  /// Sleeps until the slot is settled, for at most `limit`, and returns whether it is. It may return early.
  bool wait(SlotId slot, Seconds limit);
  /// Clears the ticket of a settled slot. Returns the workers' encoded messages, in the order of their rows.
  std::vector<std::string> collect(SlotId slot);
  /// Wakes a worker for each ticket that has been posted since the last call.
  void wake_workers();

 private:
  void wake_worker_for(SlotId slot) const;

  const Ring& ring_;
  std::uint64_t posted_ = 0;
  std::vector<SlotId> posted_since_wake_;
};

}  // namespace stoker::common
