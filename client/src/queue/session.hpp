#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "client/src/queue/queue_reader.hpp"

namespace stoker::client {

/// An open queue that any thread of its process may use. All its errors are the public ones.
/// Only a fetch, `names` or a restart waits for more than a slice, so that between calls, with no lock
/// held, the caller can run signal handlers that use the session.
class Session {
 public:
  Session(OpenRequest request, Hooks hooks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session();

  [[nodiscard]] const proto::Spec& spec() const { return spec_; }
  [[nodiscard]] const proto::Opened& opened() const { return *opened_; }
  /// Returns each sample's length if the spec has batch_by, and otherwise null.
  [[nodiscard]] const std::shared_ptr<const std::vector<double>>& lengths() const { return lengths_; }

  /// Throws in a forked child.
  void check_owner() const;
  /// Throws if the session is closed, if this is a forked child, or if QueueKilled has been thrown before.
  void check_usable();
  /// Whether QueueKilled has been thrown.
  bool failed();

  /// Whether a slot is free for post.
  bool has_room();
  /// Returns whether post has room, after waiting a slice for it if no request is pending.
  bool await_room();
  /// Throws SpecError if the request's ids name no samples.
  void post(BatchRequest request);
  /// Withdraws all pending requests.
  void cancel();
  /// Returns the batch of the oldest pending request, or null after a slice of waiting. Throws Error if no
  /// request is pending.
  std::shared_ptr<BatchData> take();
  /// Returns the batch that take will give next, or null if it is not ready or cannot be leased.
  std::shared_ptr<BatchData> peek();
  /// Returns a copy of a batch of these samples, which is filled ahead of the pending requests.
  std::shared_ptr<BatchData> fetch(std::span<const std::int64_t> ids, std::uint64_t epoch);
  /// Returns each sample's file name or key. Throws SpecError for an id out of range, and for a Python
  /// dataset.
  std::vector<std::string> names(std::span<const std::int64_t> ids);

  /// Returns the pid of each worker, without asking the daemon.
  std::vector<int> worker_pids();
  proto::QueueStatus status();
  void close();
  /// Returns what the daemon said during `close`, and forgets it. A second call returns nothing.
  LastMessages take_last_messages();

  /// Takes the lock that each call above takes, so that several calls can be made as one. Throws in a forked
  /// child, where a thread that no longer exists may hold it.
  std::unique_lock<std::recursive_mutex> lock();

 protected:
  /// Names the shard whose samples a fraction in max_errors refers to.
  void set_shard(proto::Shard shard);

 private:
  /// Throws once the session is closed. The caller must hold the lock.
  QueueReader& reader();
  /// `who` is the subject of the error: the one that gave the ids.
  void check_ids(std::span<const std::int64_t> ids, const char* who) const;
  void check_in_range(std::span<const std::int64_t> ids, const char* who) const;

  int owner_;
  std::recursive_mutex mutex_;
  std::atomic<bool> closing_ = false;
  proto::Spec spec_;
  std::unique_ptr<QueueReader> reader_;
  std::shared_ptr<const proto::Opened> opened_;
  std::shared_ptr<const std::vector<double>> lengths_;
  LastMessages last_messages_;
};

}  // namespace stoker::client
