#pragma once

#include <memory>

#include "client/src/order/sampling.hpp"
#include "client/src/queue/session.hpp"

namespace stoker::client {

/// One reader's way through one epoch. It starts at its first poll.
struct Pass {
  bool started = false;
  std::atomic<bool> ended = false;
  std::uint64_t offer = 0;  ///< The number of its latest offer.
};

/// A session that follows the plan or a sampler: a position in the stream, with tickets kept ahead of it.
class Stream : public Session {
 public:
  Stream(Request request, Hooks hooks, Sampling sampling = {});

  /// The pass's next batch; or null, if the pass has ended or one slice of waiting has gone by.
  /// Between polls the caller holds no lock, so it can run signal handlers that use the stream.
  std::shared_ptr<BatchData> poll(const std::shared_ptr<Pass>& pass);

  /// The two halves of poll, for a caller that may yet fail to hand the batch over. The position stays before
  /// the offered batch until commit, which never waits. The next offer is of the next batch either way.
  std::shared_ptr<BatchData> offer(const std::shared_ptr<Pass>& pass);
  void commit(const Pass& pass);
  /// Throws Error if the stream has been moved since the pass began, so that its last offer is void.
  void check(const std::shared_ptr<Pass>& pass);

  std::uint64_t steps();
  std::uint64_t epoch();
  void set_epoch(std::uint64_t epoch);
  /// Just after the last batch handed out. It can be had from a killed or closed stream too.
  proto::Document state();
  void restore(const proto::Document& state);
  /// Follows the plan for another shard, for a trainer whose ranks are known only after the opening. It ends
  /// the pass under way. The stream must have no sampler, and its queue must not be shared.
  void reshard(proto::Shard shard, bool packed);

 private:
  /// Takes the lock, and moves the position past an offer that has been committed.
  std::unique_lock<std::recursive_mutex> lock_position();
  /// Where a new pass would start.
  [[nodiscard]] Cursor upcoming() const;
  /// Moves to a place from which the next pass will start.
  void seek(const Cursor& cursor);
  void top_up();

  std::unique_ptr<BatchOrder> order_;

  Cursor cursor_;       ///< Just after the last batch handed out.
  bool moved_ = false;  ///< Whether one has been since the last seek.
  Cursor offered_;      ///< Just after the last batch taken from the feed.
  Cursor ahead_;        ///< Just after the last order posted.
  std::atomic<std::uint64_t> offers_ =
      1;  ///< Counts offers and seeks, so that an old offer's commit is void.
  std::atomic<std::uint64_t> committed_ = 0;
  std::weak_ptr<Pass> pass_;
};

}  // namespace stoker::client
