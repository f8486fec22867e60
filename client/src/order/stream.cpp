#include "client/src/order/stream.hpp"

#include "client/src/api/errors.hpp"
#include "client/src/order/length_order.hpp"
#include "client/src/order/plan.hpp"
#include "client/src/order/ranks.hpp"
#include "client/src/order/stream_order.hpp"

namespace stoker::client {
namespace {

/// Resolves the spec's shard, unless a sampler does its own sharding.
OpenRequest with_shard(OpenRequest request, bool sampled) {
  if (!sampled) request.spec.shard = with_public_errors([&] { return resolve_shard(request.spec); });
  return request;
}

std::unique_ptr<BatchOrder> make_source_order(const proto::Spec& spec, const Session& session, bool packed) {
  const proto::Opened& queue = session.opened();
  if (spec.batch_by) {
    const proto::StreamIdentity stream{queue.count, queue.fingerprint, spec.seed, spec.shuffle,
                                       spec.shuffle_block};
    return std::make_unique<LengthOrder>(
        LengthPlanInputs{stream, queue.blocks, *spec.batch_by, session.lengths()},
        spec.shard.value_or(proto::Shard()), spec.last_batch);
  }
  if (!queue.stream)
    return std::make_unique<Plan>(spec, queue.count, queue.fingerprint, packed, queue.blocks);
  return with_public_errors([&] { return std::make_unique<StreamOrder>(spec, queue); });
}

}  // namespace

Stream::Stream(OpenRequest request, const Hooks& hooks, SpecSampler sampler)
    : Stream(with_shard(std::move(request), static_cast<bool>(sampler)), hooks,
             MakeOrder([&](const Session& open) -> std::unique_ptr<BatchOrder> {
               if (sampler) return make_sampler_order(std::move(sampler), open.spec(), open.opened());
               return make_source_order(open.spec(), open, false);
             })) {}

Stream::Stream(OpenRequest request, const Hooks& hooks, const MakeOrder& make_order)
    : Session(std::move(request), hooks), order_(make_order(*this)) {
  if (opened().blocks.limit_shuffle() && !order_->predictable())
    hooks.warn(proto::describe_random_reads("a sampler", "the table"));
  const bool streams = opened().stream.has_value();
  if (streams && dynamic_cast<StreamOrder*>(order_.get()) == nullptr)
    throw SpecError("a sampler cannot be used with a stream, which has no random access");
  if (!streams && spec().steps) {
    throw SpecError(
        "steps needs a stream, since any other source's epoch has each sample once: wrap a native source in "
        "stream()");
  }
  if (streams || order_->predictable()) shard_ = spec().shard.value_or(proto::Shard());
  if (!order_->predictable()) return;
  prefetcher_.top_up(*order_);
  prefetcher_.check();
}

std::shared_ptr<BatchData> Stream::offer(const std::shared_ptr<Pass>& pass) {
  if (pass->ended) return nullptr;
  check_usable();
  enter(pass, [&] {
    if (!order_->predictable()) with_public_errors([&] { order_->start(offered()); });
  });
  Prefetcher::Taken taken =
      order_->ended(offered()) ? Prefetcher::Taken{.ended = true} : prefetcher_.take(*order_);
  if (taken.ended) finish(*pass);
  if (!taken.batch) return nullptr;
  record_offer(*pass, std::move(taken.after));
  // A batch that was copied out has left its slot free, to be filled while the user works.
  if (!taken.batch->lease && !order_->lazy()) prefetcher_.top_up(*order_);
  return std::move(taken.batch);
}

std::shared_ptr<BatchData> Stream::poll(const std::shared_ptr<Pass>& pass) {
  const auto locked = lock();
  std::shared_ptr<BatchData> batch = offer(pass);
  if (batch) commit(*pass);
  return batch;
}

void Stream::before_seek(const Cursor& target) {
  // A predictable order's pending requests follow on from the last offer, into the next epoch too.
  const Cursor& last = offered();
  const bool follows =
      order_->predictable() && !prefetcher_.failed() &&
      (target == last || (order_->ended(last) && target == epoch_start(last, last.epoch + 1)));
  if (!follows) prefetcher_.cancel();
  if (prefetcher_.has_pending()) return;
  order_->stop();
  if (order_->predictable()) with_public_errors([&] { order_->start(target); });
}

std::uint64_t Stream::steps() {
  return order_->steps(pass_is_held() || order_->lazy() ? cursor() : upcoming());
}

void Stream::restore(const Cursor& cursor) {
  seek(cursor);
  order_->forget_epochs();
  if (order_->predictable() && !failed()) prefetcher_.top_up(*order_);
}

void Stream::reshard(proto::Shard shard, bool packed) {
  proto::Spec resharded = spec();
  resharded.shard = shard;
  std::unique_ptr<BatchOrder> order = make_source_order(resharded, *this, packed);
  const Cursor start = upcoming();
  with_public_errors([&] { order->start(start); });
  prefetcher_.cancel();
  set_shard(shard);
  order_ = std::move(order);
  shard_ = shard;
  packed_ = packed;
  restore(start);
}

}  // namespace stoker::client
