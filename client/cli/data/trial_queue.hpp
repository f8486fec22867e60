#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "client/src/queue/link.hpp"
#include "common/ring/consumer.hpp"

namespace stoker::cli {

/// What became of one ticket. A worker gives up its run of rows at the first bad sample.
struct Trial {
  std::vector<std::int64_t> ids;
  std::vector<proto::Cause> faults{};  ///< In the order of their rows.
  std::string shapes{};                ///< The dtypes and shapes of its stacked fields, if it has no fault.
};

/// A queue whose batches are thrown away. Unlike a loader's, it outlives a bad sample.
class TrialQueue {
 public:
  /// Opens it, and throws, as Link does. The arguments must outlive it.
  TrialQueue(const client::Request& request, const client::Hooks& hooks);

  [[nodiscard]] const proto::Opened& opened() const { return *link_.opened(); }
  [[nodiscard]] bool has_room() const { return !free_.empty(); }
  void post(std::vector<std::int64_t> ids);
  /// The tickets that are done, in any order. Where there is none, it waits one slice.
  std::vector<Trial> take();
  /// Why the queue was killed. A worker's death or stall does that.
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return link_.cause(); }
  /// The ids of the tickets that are not done.
  [[nodiscard]] std::vector<std::int64_t> pending() const;
  void close() { link_.close(); }

 private:
  struct Posted {
    common::SlotId slot;
    proto::BatchRequest order;
  };

  Trial collect(Posted posted);

  std::uint64_t key_;
  client::Link link_;
  common::RingConsumer consumer_;
  common::Extents extents_;
  std::vector<common::SlotId> free_;
  std::deque<Posted> posted_;
};

}  // namespace stoker::cli
