#pragma once

#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/ring/ring.hpp"
#include "proto/batch_request.hpp"

namespace stoker::common {

/// The consumer's side of a ring's protocol. A ring has one, used by one thread at a time.
class RingConsumer {
 public:
  explicit RingConsumer(const Ring& ring) : ring_(ring) {}

  /// Writes the order into a settled slot of a queue with those fields, and posts it. Throws OutOfMemory.
  void post(SlotId slot, const proto::BatchRequest& order, std::span<const proto::Field> fields,
            Extents& extents);
  /// Tells the workers of the ids of a ticket that is about to be posted, if they read ahead.
  void hint(std::span<const std::int64_t> ids);
  /// Offers a settled slot to the workers. The ticket's ids must be in its extent.
  /// Sleeping workers may hear of it only with a later ticket, or at the next wait.
  void post(SlotId slot, const proto::Ticket& ticket);
  /// Takes back the runs that nobody has claimed. The slot is the consumer's again once it is settled.
  void withdraw(SlotId slot);
  /// Sleeps until the slot is settled, for at most `limit`. It may return early. Returns whether it is.
  bool wait(SlotId slot, Seconds limit);
  /// Ends the ticket of a settled slot. Returns the workers' notes, in the order of their rows.
  std::vector<std::string> collect(SlotId slot);
  /// Makes those that sleep hear of every ticket posted.
  void wake_workers();

 private:
  const Ring& ring_;
  std::uint64_t posted_ = 0;
  std::uint32_t unannounced_ = 0;
};

}  // namespace stoker::common
