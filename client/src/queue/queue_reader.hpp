#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>

#include "client/src/queue/notices.hpp"
#include "client/src/queue/queue_connection.hpp"
#include "client/src/queue/slot_access.hpp"

namespace stoker::client {

/// Turns batch requests into batches, first in, first out. It keeps each request until its batch is
/// delivered, so where the daemon is lost, or a shared queue drops it, it can open a queue again and go on.
/// Only one thread may use it at a time. A hook may throw in any call. Nothing is lost by that, and the call
/// can be made again.
class QueueReader {
 public:
  /// Opens the queue, and tries again if it is lost meanwhile and restarts allow. Throws as QueueConnection
  /// does.
  QueueReader(OpenRequest request, Hooks hooks);

  [[nodiscard]] const std::shared_ptr<const proto::Opened>& opened() const { return opened_; }
  QueueConnection& connection() { return *connection_; }
  /// Names the shard whose samples a fraction in max_errors refers to.
  void set_shard(proto::Shard shard) { open_request_.spec.shard = shard; }

  /// Whether a slot is free for post.
  bool has_room();
  void post(BatchRequest request);
  [[nodiscard]] bool has_pending() const { return !pending_.empty(); }
  /// Forgets all pending requests, and the samples skipped so far.
  void cancel();
  /// Returns the batch of the oldest pending request, or null after a slice of waiting for it, or for room.
  /// Throws QueueKilled.
  std::shared_ptr<BatchData> take();
  /// Returns the batch that take will give next, or null if it is not ready or cannot be leased.
  /// It never waits and delivers nothing, so warnings, skips and faults still come from take.
  std::shared_ptr<BatchData> peek();

  /// Has a request filled ahead of all the others, and returns a copy of its batch. It gives up if `closing`
  /// is set.
  std::shared_ptr<BatchData> fetch(const BatchRequest& request, const std::atomic<bool>& closing);

  /// Returns the name of each sample, or none if the source has no names. It gives up if `closing` is set.
  std::vector<std::string> names(std::span<const std::int64_t> ids, const std::atomic<bool>& closing);

  /// Returns the queue's status. If the daemon has died and the loader has restarts, it first opens the queue
  /// again. Throws DaemonUnavailable or QueueKilled.
  proto::QueueStatus status();

  /// Throws QueueKilled again, if it has been thrown.
  void check() const;
  [[nodiscard]] bool failed() const { return failure_.has_value(); }
  /// Whether it is inside a hook that it called, and so must be neither used nor destroyed.
  [[nodiscard]] bool busy() const { return busy_; }
  LastMessages close();

 private:
  struct Pending {
    RequestHandle slot;
    BatchRequest request;
    std::shared_ptr<BatchData> peeked{};
    bool reported = false;  ///< Whether its skipped samples have been counted, and their warnings added.
  };

  /// Makes later restarts and skipped samples count in this epoch.
  void enter_epoch(std::uint64_t epoch);
  /// Waits one slice for the slot to be filled. If the queue is killed first, it recovers or throws.
  bool await(RequestHandle slot);
  /// Reads a filled slot, or throws the fault in it. With `report`, it adds the workers' warnings to the
  /// pending ones.
  std::shared_ptr<BatchData> collect(RequestHandle slot, const BatchRequest& request, bool report);
  void count_skips(const BatchData& batch);
  /// Opens a killed queue again if that can help and restarts allow. Otherwise it throws QueueKilled.
  void recover();
  /// Makes every later opening start fresh workers, in place of the forked ones that have failed.
  void use_fresh_workers(const proto::Cause& why);
  void leave_share(const std::string& why);
  /// Goes on with a new queue of its own, for the reason `why`. Throws QueueKilled if it cannot.
  void reopen(const proto::Cause& why);
  /// Opens a queue, and spends a restart on the last of `losses`. It adds each further loss, and tries again.
  std::unique_ptr<QueueConnection> connect(std::vector<proto::Cause>& losses);
  void adopt(std::unique_ptr<QueueConnection> connection);
  void report_healing(const std::vector<proto::Cause>& losses);
  void flush_warnings() { warnings_.flush(program_hooks_.warn); }
  [[noreturn]] void fail(const proto::Cause& cause);

  bool busy_ = false;
  OpenRequest open_request_;
  Hooks program_hooks_;
  PendingWarnings warnings_;
  Hooks hooks_;  ///< These call the program's hooks, and pass warnings through `warnings_`.
  std::unique_ptr<QueueConnection> connection_;
  std::shared_ptr<const proto::Opened> opened_;
  std::set<std::string> value_warnings_;  ///< The warnings about changed values that have been shown.
  std::unique_ptr<SlotAccess> slots_;
  std::deque<Pending> pending_;
  std::uint64_t openings_ = 1;
  std::uint64_t epoch_ = 0;    ///< The epoch that the user is reading, or has just begun.
  std::uint64_t skipped_ = 0;  ///< The number of samples skipped in that epoch.
  std::optional<proto::Cause> failure_;
};

}  // namespace stoker::client
