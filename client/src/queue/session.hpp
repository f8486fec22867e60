#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "client/src/queue/feed.hpp"

namespace stoker::client {

/// An open queue that any thread of its process may use. All its errors are the public ones.
/// Only a fetch or a restart waits for more than a slice, so that between calls, with no lock
/// held, the caller can run signal handlers that use the session.
class Session {
 public:
  Session(Request request, Hooks hooks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session();

  [[nodiscard]] const proto::Spec& spec() const { return spec_; }
  [[nodiscard]] const proto::Opened& opened() const { return *opened_; }

  /// As Feed's. They are not for a Stream, which posts its own tickets.
  bool has_room();
  void post(BatchRequest order);
  void cancel();
  /// The batch of the oldest pending order, or null after a slice of waiting. Throws if none is pending.
  std::shared_ptr<BatchData> take();
  /// Returns whether post has room, after waiting a slice for it if no order is pending.
  bool await_room();

  /// As Feed's, and for a Stream too.
  std::shared_ptr<BatchData> peek();
  std::shared_ptr<BatchData> fetch(std::span<const std::int64_t> ids, std::uint64_t epoch);
  proto::QueueStatus status();
  void close();

 protected:
  /// Throws in a forked child, where another thread may have held the mutex for good.
  std::unique_lock<std::recursive_mutex> lock();
  /// Throws once the session is closed.
  Feed& feed();
  /// `who` gave the ids.
  void check_ids(std::span<const std::int64_t> ids, const char* who) const;

 private:
  int owner_;
  std::recursive_mutex mutex_;
  std::atomic<bool> closing_ = false;
  proto::Spec spec_;
  std::unique_ptr<Feed> feed_;
  std::shared_ptr<const proto::Opened> opened_;
};

}  // namespace stoker::client
