#pragma once

#include <functional>
#include <memory>

#include "client/src/order/epochs.hpp"
#include "client/src/order/prefetcher.hpp"
#include "client/src/order/spec_sampler.hpp"

namespace stoker::client {

/// A session that follows a BatchOrder: it has a position, and keeps requests posted ahead of it.
/// As with Epochs, the caller must let one thread at a time use the members that are not the session's.
class Stream : public Session, public Epochs {
 public:
  using MakeOrder = std::function<std::unique_ptr<BatchOrder>(const Session&)>;

  /// Follows the spec's sampler if it has one, and otherwise the source's own order: the plan, or a stream's
  /// lanes.
  Stream(OpenRequest request, const Hooks& hooks, SpecSampler sampler = {});
  /// Follows the order that `make_order` returns once the queue is open.
  Stream(OpenRequest request, const Hooks& hooks, const MakeOrder& make_order);

  /// Takes the pass's next batch and offers it. Returns null if the pass has ended, or after one slice of
  /// waiting. The next offer is of the following batch, whether or not this one is committed.
  std::shared_ptr<BatchData> offer(const std::shared_ptr<Pass>& pass);
  /// Offers a batch and commits it, under the session's lock.
  std::shared_ptr<BatchData> poll(const std::shared_ptr<Pass>& pass);

  /// Returns the number of batches in the pass under way, or else in the next.
  std::uint64_t steps();
  /// Returns the position as a saved state. It works on a killed or closed stream too.
  std::string state() { return order_->save(cursor()); }
  /// Makes the next pass start at a cursor that the order has loaded.
  void restore(const Cursor& cursor);
  /// Follows the source's order for another shard, for a trainer whose ranks are known only after the
  /// opening. It ends the pass under way. The stream must follow that order, and its queue must not be
  /// shared.
  void reshard(proto::Shard shard, bool packed);

  /// The shard that the source's order follows, and whether its tail is packed. Other orders have the shard
  /// (0, 1).
  [[nodiscard]] proto::Shard shard() const { return shard_; }
  [[nodiscard]] bool packed() const { return packed_; }
  BatchOrder& order() { return *order_; }

 private:
  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override {
    return order_->epoch_start(from, epoch);
  }
  std::uint64_t step_at(const Cursor& cursor) override { return order_->step_at(cursor); }
  Cursor after_steps(const Cursor& cursor, std::uint64_t steps) override {
    return order_->after_steps(cursor, steps);
  }
  void before_seek(const Cursor& target) override;

  std::unique_ptr<BatchOrder> order_;
  Prefetcher prefetcher_{*this};
  proto::Shard shard_;
  bool packed_ = false;
};

}  // namespace stoker::client
