#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "client/cli/data/check_queue.hpp"

namespace stoker::cli {

/// A bad sample, and what is wrong with it.
struct Finding {
  std::int64_t id = 0;
  std::string name;
  proto::Reason reason = proto::Reason::sample_error;
  std::string error;
};

/// Loads every sample of a spec, until each is known to be good or bad. If a sample kills the queue, the
/// queue is opened again.
///
/// If a field must stack but its shape is not known at open, the check chooses a *reference sample*: one with
/// the commonest shape among the first good samples. It comes first in each ticket, so that the workers
/// report the samples whose shape differs from it.
class DatasetCheck {
 public:
  /// Opens the queue. Throws SpecError, DaemonUnavailable or QueueKilled.
  DatasetCheck(client::OpenRequest request, client::Hooks hooks);

  /// Returns whether the source is a stream, which only StreamCheck can check.
  [[nodiscard]] bool is_of_stream() const { return queue_->opened().stream.has_value(); }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// Returns how many samples are known to be good or bad.
  [[nodiscard]] std::uint64_t checked() const { return next_ - unchecked_.size(); }
  [[nodiscard]] std::uint64_t bad() const { return bad_.size(); }
  [[nodiscard]] bool finished() const { return checked() == count_; }

  /// Makes progress, and waits only briefly. Throws for a fault that no sample caused, which ends the check.
  void advance();
  /// Removes and returns findings in the order of their ids. Unless `all` is set, it stops at the first
  /// sample that is still unchecked.
  std::vector<Finding> take_findings(bool all);
  void close();

 private:
  void post_tickets();
  void record_result(TicketResult result);
  void choose_reference();
  void record_fault(const proto::Cause& fault);
  void reopen(const proto::Cause& cause);
  void retry(std::int64_t id);

  client::OpenRequest request_;
  client::Hooks hooks_;
  std::unique_ptr<CheckQueue> queue_;
  std::uint64_t count_;
  std::uint64_t fingerprint_;
  bool needs_reference_;

  std::uint64_t next_ = 0;  ///< The first sample that has never been posted.
  /// The samples before `next_` that have no verdict. Each is in the queue, `to_retry_` or `shapes_seen_`.
  std::set<std::int64_t> unchecked_;
  std::set<std::int64_t> to_retry_;
  std::map<std::int64_t, std::string>
      shapes_seen_;  ///< The shapes of good samples, until there is a reference.
  std::optional<std::int64_t> reference_;

  std::set<std::int64_t> failed_once_;
  std::set<std::int64_t> bad_;
  std::map<std::int64_t, Finding> findings_;
  int openings_without_progress_ = 0;  ///< The openings since a ticket was last finished.
};

}  // namespace stoker::cli
