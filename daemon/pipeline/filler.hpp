#pragma once

#include <functional>
#include <stdexcept>

#include "common/errors.hpp"
#include "common/ring/worker.hpp"
#include "daemon/pipeline/length_meter.hpp"
#include "daemon/sources/source.hpp"
#include "proto/cause.hpp"

namespace stoker::daemon {

/// An exception that Python code raised in a worker.
struct TracedFailure : std::runtime_error {
  TracedFailure(const std::string& message, proto::Reason why, std::string trace)
      : std::runtime_error(message), reason(why), traceback(std::move(trace)) {}

  proto::Reason reason;
  std::string traceback;
};

/// Makes the rows of a queue's batches. The template builds it, and each worker inherits a copy.
class Filler {
 public:
  virtual ~Filler() = default;

  /// Returns the source's info, but with the fields as the consumer gets them.
  [[nodiscard]] virtual const SourceInfo& info() const = 0;
  /// Returns whether a small sample can take long, so that even a small batch is worth several runs.
  [[nodiscard]] virtual bool slow() const = 0;
  /// Returns whether several workers may fill a batch although its fields are not fixed. The filler then
  /// decides for each ticket, with RingWorker::divide and RingWorker::take_over.
  [[nodiscard]] virtual bool divides_tickets() const { return false; }
  /// Returns whether one worker must fill each batch although its fields are fixed.
  [[nodiscard]] virtual bool needs_whole_batches() const { return false; }
  /// Writes the claimed rows into their slot, and returns a line for each bad sample that it skipped. An
  /// exception is blamed on the current sample, and reaches the consumer instead of the batch.
  virtual std::string fill(const common::Claim& claim, common::RingWorker& worker,
                           common::Extents& extents) = 0;

  /// Returns the meter of the field that the spec's batch_by names. Throws BadSpec.
  virtual std::unique_ptr<LengthMeter> length_meter(const proto::Spec& /*spec*/) {
    throw common::Bug("this filler cannot measure samples");
  }

  /// Calls `fork`, which returns 0 in the child, with whatever must be done around it.
  virtual int around_fork(const std::function<int()>& fork) { return fork(); }
  /// Runs once in each worker.
  virtual void start(common::WorkerId /*worker*/, std::uint32_t /*workers*/) {}
  /// Runs in each worker that is still alive when the queue has ended.
  virtual void finish() {}
};

}  // namespace stoker::daemon
