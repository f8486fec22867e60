#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>

#include "client/src/queue/link.hpp"
#include "client/src/queue/notices.hpp"
#include "client/src/queue/slots.hpp"

namespace stoker::client {

/// Turns orders into batches, first in, first out. It keeps each order until its batch is delivered, so
/// where the daemon is lost, or a shared queue drops it, it can open a queue again and go on. One thread at a
/// time. A hook may throw at any call. Nothing is lost by that, and the call can be made again.
class Feed {
 public:
  /// Opens the queue, again if it is lost meanwhile and restarts allow. Throws as Link does.
  Feed(Request request, Hooks hooks);

  [[nodiscard]] const std::shared_ptr<const proto::Opened>& opened() const { return opened_; }
  Link& link() { return *link_; }
  /// A fraction in max_errors is of this shard's samples.
  void set_shard(proto::Shard shard) { request_.spec.shard = shard; }

  /// Whether a slot is free for post.
  bool has_room();
  void post(BatchRequest order);
  [[nodiscard]] bool has_pending() const { return !pending_.empty(); }
  /// Forgets all pending orders, and the samples skipped so far.
  void cancel();
  /// The batch of the oldest pending order; or null after a slice of waiting for it, or for room.
  /// Throws QueueKilled.
  std::shared_ptr<BatchData> take();
  /// The batch that take will give next, under its lease; or null if it is not ready, or cannot be leased.
  /// It never waits and delivers nothing, so warnings, skips and faults still come from take.
  std::shared_ptr<BatchData> peek();

  /// Fills an order ahead of all the others, as a copy. It gives up if `closing` is set.
  std::shared_ptr<BatchData> fetch(const BatchRequest& order, const std::atomic<bool>& closing);

  /// Throws QueueKilled again, if it has been thrown.
  void check() const;
  /// Whether it is inside a hook that it called, and so must be neither used nor destroyed.
  [[nodiscard]] bool busy() const { return busy_; }
  void close();

 private:
  struct Pending {
    Handle slot;
    BatchRequest order;
    std::shared_ptr<BatchData> peeked{};
    bool reported = false;  ///< Whether its skipped samples have been counted, and their warnings added.
  };

  /// From now on, restarts and skipped samples count in this epoch.
  void enter_epoch(std::uint64_t epoch);
  /// Waits one slice for the slot to settle. If the queue is killed first, it recovers or throws.
  bool await(Handle slot);
  /// With `report`, it adds the workers' warnings to the pending ones.
  std::shared_ptr<BatchData> collect(Handle slot, const BatchRequest& order, bool report);
  void count_skips(const BatchData& batch);
  /// For a killed queue: opens it again if that can help and restarts allow, or else throws QueueKilled.
  void recover();
  void leave_share(const std::string& why);
  /// Goes on with a new queue of its own, for the reason `why`. Throws QueueKilled if it cannot.
  void reopen(const proto::Cause& why);
  /// Opens a queue, and spends a restart on each of `losses`, to which it adds those on the way.
  std::unique_ptr<Link> open_link(std::vector<proto::Cause>& losses);
  void adopt(std::unique_ptr<Link> link);
  void report_healing(const std::vector<proto::Cause>& losses);
  void flush_warnings() { warnings_.flush(program_hooks_.warn); }
  [[noreturn]] void fail(const proto::Cause& cause);

  bool busy_ = false;
  Request request_;
  Hooks program_hooks_;
  PendingWarnings warnings_;
  Hooks hooks_;  ///< The program's, by way of the pending warnings.
  std::unique_ptr<Link> link_;
  std::shared_ptr<const proto::Opened> opened_;
  std::set<std::string> value_warnings_;  ///< Those about changed values that have been passed on.
  std::unique_ptr<Slots> slots_;
  std::deque<Pending> pending_;
  std::uint64_t openings_ = 1;
  std::uint64_t epoch_ = 0;    ///< The epoch that the user is reading, or has just begun.
  std::uint64_t skipped_ = 0;  ///< In that epoch.
  std::optional<proto::Cause> failure_;
};

}  // namespace stoker::client
