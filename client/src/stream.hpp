#pragma once

#include <memory>

#include "client/src/sampling.hpp"
#include "client/src/session.hpp"

namespace stoker::client {

/// One reader's way through one epoch. It starts at its first poll.
struct Pass {
  bool started = false;
  bool ended = false;
};

/// A session that follows the plan or a sampler: a position in the stream, with tickets kept ahead of it.
class Stream : public Session {
 public:
  Stream(Request request, Hooks hooks, Sampling sampling = {});

  /// The pass's next batch; or null, if the pass has ended or one slice of waiting has gone by.
  /// Between polls the caller holds no lock, so it can run signal handlers that use the stream.
  std::shared_ptr<BatchData> poll(const std::shared_ptr<Pass>& pass);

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
  /// Where a new pass would start.
  [[nodiscard]] Cursor upcoming() const;
  /// Moves to a place from which the next pass will start.
  void seek(const Cursor& cursor);
  void top_up();

  std::unique_ptr<Course> course_;

  Cursor cursor_;       ///< Just after the last batch handed out.
  bool moved_ = false;  ///< Whether one has been since the last seek.
  Cursor ahead_;        ///< Just after the last order posted.
  std::weak_ptr<Pass> pass_;
};

}  // namespace stoker::client
