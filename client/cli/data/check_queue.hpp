#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "client/src/queue/queue_connection.hpp"
#include "common/ring/consumer.hpp"

namespace stoker::cli {

/// The outcome of one ticket. A worker abandons its run of rows at the first bad sample.
struct TicketResult {
  std::vector<std::int64_t> ids;
  std::vector<proto::Cause> faults{};  ///< They are in the order of their rows.
  std::string shapes{};                ///< The dtypes and shapes of its stacked fields, if it has no fault.
};

/// A queue whose batches are thrown away. Unlike a loader's queue, it goes on after a bad sample.
class CheckQueue {
 public:
  /// Opens the queue, and throws what QueueConnection throws. The arguments must outlive this object.
  CheckQueue(const client::OpenRequest& request, const client::Hooks& hooks);

  [[nodiscard]] const proto::Opened& opened() const { return *connection_.opened(); }
  [[nodiscard]] bool has_room() const { return !free_.empty(); }
  void post(std::vector<std::int64_t> ids);
  /// Returns the finished tickets, in any order. If there is none, it waits briefly for one.
  std::vector<TicketResult> take();
  /// Returns why the queue was killed, if it was. A worker's death or stall kills it.
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return connection_.cause(); }
  /// Returns the sample ids of the unfinished tickets.
  [[nodiscard]] std::vector<std::int64_t> pending() const;
  void close() { connection_.close(); }

 private:
  struct Posted {
    common::SlotId slot;
    proto::BatchRequest request;
  };

  TicketResult collect(Posted posted);

  std::uint64_t key_;
  client::QueueConnection connection_;
  common::RingConsumer consumer_;
  common::Extents extents_;
  std::vector<common::SlotId> free_;
  std::deque<Posted> posted_;
};

}  // namespace stoker::cli
