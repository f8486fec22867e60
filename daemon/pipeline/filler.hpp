#pragma once

#include <functional>
#include <stdexcept>

#include "common/errors.hpp"
#include "common/ring/worker.hpp"
#include "daemon/sources/source.hpp"
#include "proto/cause.hpp"

namespace stoker::daemon {

/// A Python worker's exception.
struct TracedFailure : std::runtime_error {
  TracedFailure(const std::string& message, proto::Reason why, std::string trace)
      : std::runtime_error(message), reason(why), traceback(std::move(trace)) {}

  proto::Reason reason;
  std::string traceback;
};

/// XORed into a row's key, it sets a field's draws apart from the other fields'.
inline std::uint64_t field_key(std::string_view field) { return common::derive(0, field); }

/// Copies the ids of the claimed rows out of their slot.
inline void read_ids(const common::Claim& claim, const common::Mapping& slot,
                     std::vector<std::int64_t>& ids) {
  STOKER_CHECK(proto::data_offset(claim.ticket) <= slot.extent.bytes);
  const auto* all = reinterpret_cast<const std::int64_t*>(slot.data.get());
  ids.assign(all + claim.begin, all + claim.end);
}

/// Makes the rows of a queue's batches. The template builds it, and each worker inherits a copy.
class Filler {
 public:
  virtual ~Filler() = default;

  /// The source's, but with the fields as the consumer gets them.
  [[nodiscard]] virtual const SourceInfo& info() const = 0;
  /// Whether a sample can take long though it is small, so that even small batches are cut into runs.
  [[nodiscard]] virtual bool slow() const = 0;
  /// Writes the claimed rows into their slot. What it throws is blamed on the sample in hand, and
  /// reaches the consumer in place of the batch. Returns a line for each bad sample that it skipped.
  virtual std::string fill(const common::Claim& claim, common::RingWorker& worker,
                           common::Extents& extents) = 0;

  /// Calls `fork`, which returns 0 in the child, with whatever must be done around it.
  virtual int around_fork(const std::function<int()>& fork) { return fork(); }
  /// Runs once in each worker.
  virtual void start(common::WorkerId /*worker*/, std::uint32_t /*workers*/) {}
};

}  // namespace stoker::daemon
