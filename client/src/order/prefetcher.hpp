#pragma once

#include <deque>
#include <exception>

#include "client/src/order/batch_order.hpp"
#include "client/src/queue/session.hpp"

namespace stoker::client {

/// Keeps a session supplied with a source's requests, and takes their batches in the same sequence.
/// Nothing else may post to the session meanwhile. The source is called without the session's lock, so a
/// source that blocks keeps no other thread from closing the session.
class Prefetcher {
 public:
  struct Taken {
    std::shared_ptr<BatchData> batch{};  ///< Null if there is none yet, or if the source has ended.
    Cursor after{};
    bool ended = false;
  };

  /// At most `depth` requests are pending at a time. The session must outlive the prefetcher.
  explicit Prefetcher(Session& session, std::size_t depth = SIZE_MAX) : session_(session), depth_(depth) {}

  /// Posts as many requests as there is room for, and never waits. Returns false if the source ran out.
  bool top_up(RequestSource& source);
  /// Tops up, and takes the oldest request's batch. It waits for one slice at most. When the batches before
  /// an error of the source have been taken, this and every later call throws that error.
  Taken take(RequestSource& source);
  /// Throws the error that stopped `top_up`, if one did.
  void check() const;
  /// Withdraws the pending requests, and forgets the source's error.
  void cancel();

  [[nodiscard]] bool has_pending() const { return !pending_.empty(); }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }

 private:
  Session& session_;
  std::size_t depth_;
  std::deque<Cursor> pending_;  ///< For each pending request, the cursor after its batch.
  std::exception_ptr failure_;
};

}  // namespace stoker::client
