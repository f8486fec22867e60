#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "client/cli/data/trial_queue.hpp"

namespace stoker::cli {

/// A bad sample.
struct Finding {
  std::int64_t id = 0;
  std::string name;
  proto::Reason reason = proto::Reason::sample_error;
  std::string error;
};

/// Tries every sample of a spec, until each is known to be good or bad. Where a sample takes the queue with
/// it, the queue is opened again.
///
/// A field that must stack but whose shape is not known at open has a *model*: a sample of the commonest
/// shape among the first good ones. It leads each ticket, so that the workers blame those that differ from
/// it.
class Survey {
 public:
  /// Opens the queue. Throws SpecError, DaemonUnavailable or QueueKilled.
  Survey(client::Request request, client::Hooks hooks);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// How many are known to be good or bad.
  [[nodiscard]] std::uint64_t checked() const { return next_ - unchecked_.size(); }
  [[nodiscard]] std::uint64_t bad() const { return bad_.size(); }
  [[nodiscard]] bool finished() const { return checked() == count_; }

  /// Works for about a slice at most. Throws for a fault that is no sample's, and is then of no more use.
  void advance();
  /// Hands over findings in the order of their ids: those with no unchecked sample before them, or `all`.
  std::vector<Finding> take_findings(bool all);
  void close();

 private:
  void post_tickets();
  void judge(Trial trial);
  void elect_model();
  void blame(const proto::Cause& fault);
  void reopen(const proto::Cause& cause);
  void try_again(std::int64_t id);

  client::Request request_;
  client::Hooks hooks_;
  std::unique_ptr<TrialQueue> queue_;
  std::uint64_t count_;
  std::uint64_t fingerprint_;
  bool needs_model_;

  std::uint64_t next_ = 0;            ///< The first sample that has never been posted.
  std::set<std::int64_t> unchecked_;  ///< Of those before it. Each is in the queue, `again_` or `votes_`.
  std::set<std::int64_t> again_;
  std::map<std::int64_t, std::string> votes_;  ///< Good samples' shapes, while there is no model.
  std::optional<std::int64_t> model_;

  std::set<std::int64_t> suspects_;
  std::set<std::int64_t> bad_;
  std::map<std::int64_t, Finding> findings_;
  int idle_openings_ = 0;  ///< Since a ticket was last done.
};

}  // namespace stoker::cli
