#pragma once

#include <memory>
#include <vector>

#include "client/cli/data/dataset_check.hpp"
#include "client/src/order/stream.hpp"

namespace stoker::cli {

/// Reads one round of a stream, and skips its bad samples in order to list them. Unlike DatasetCheck, it
/// needs no index, and so does not know how many samples there are until the end.
class StreamCheck {
 public:
  /// Opens the queue. Throws SpecError, DaemonUnavailable or QueueKilled.
  StreamCheck(const proto::Document& spec, const client::Hooks& hooks);

  [[nodiscard]] std::uint64_t checked() const { return good_ + bad_; }
  /// Returns 0 until the check has finished.
  [[nodiscard]] std::uint64_t count() const { return finished() ? checked() : 0; }
  [[nodiscard]] std::uint64_t bad() const { return bad_; }
  [[nodiscard]] bool finished() const { return pass_->ended; }

  /// Makes progress, and waits only briefly. Throws for a fault that no sample caused, which ends the check.
  void advance();
  /// Removes and returns the findings so far.
  std::vector<Finding> take_findings(bool /*all*/) { return std::exchange(findings_, {}); }
  void close() { stream_.close(); }

 private:
  std::vector<std::string> skip_warnings_;  ///< The warnings of the batch that is being taken.
  client::Stream stream_;
  std::shared_ptr<client::Pass> pass_ = std::make_shared<client::Pass>();
  std::uint64_t good_ = 0;
  std::uint64_t bad_ = 0;
  std::vector<Finding> findings_;
};

}  // namespace stoker::cli
