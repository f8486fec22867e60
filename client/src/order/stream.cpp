#include "client/src/order/stream.hpp"

#include "client/src/api/errors.hpp"
#include "client/src/order/plan.hpp"
#include "client/src/order/ranks.hpp"

namespace stoker::client {

namespace {

/// A sampler does its own sharding.
Request with_shard(Request request, bool sampled) {
  if (!sampled) request.spec.shard = with_public_errors([&] { return resolve_shard(request.spec); });
  return request;
}

}  // namespace

Stream::Stream(Request request, Hooks hooks, Sampling sampling)
    : Session(with_shard(std::move(request), static_cast<bool>(sampling)), std::move(hooks)),
      order_(sampling ? make_sampler_order(std::move(sampling), spec(), opened())
                      : std::make_unique<Plan>(spec(), opened().count, opened().fingerprint)) {
  if (order_->foreseeable()) with_public_errors([&] { top_up(); });
}

std::shared_ptr<BatchData> Stream::poll(const std::shared_ptr<Pass>& pass) {
  const auto locked = lock();
  std::shared_ptr<BatchData> batch = offer(pass);
  if (batch) commit(*pass);
  return batch;
}

std::shared_ptr<BatchData> Stream::offer(const std::shared_ptr<Pass>& pass) {
  const auto locked = lock_position();
  return with_public_errors([&]() -> std::shared_ptr<BatchData> {
    if (pass->ended) return nullptr;
    feed().check();
    if (!std::exchange(pass->started, true)) {
      seek(upcoming());
      pass_ = pass;
    }
    check(pass);
    if (order_->ended(offered_)) {
      pass->ended = true;
      seek(order_->next_epoch(offered_));
      return nullptr;
    }
    top_up();
    std::shared_ptr<BatchData> batch = feed().take();
    if (batch) {
      offered_ = order_->advance(offered_);
      pass->offer = ++offers_;
      // A batch that was copied out has left its slot free, to be filled while the user works.
      if (!batch->lease) top_up();
    }
    return batch;
  });
}

void Stream::commit(const Pass& pass) {
  if (pass.offer == offers_) committed_ = pass.offer;
}

void Stream::check(const std::shared_ptr<Pass>& pass) {
  const auto locked = lock();
  if (pass_.lock() != pass)
    throw Error("this pass is over: a newer one has begun, or the loader was moved to another epoch");
}

std::unique_lock<std::recursive_mutex> Stream::lock_position() {
  auto locked = lock();
  if (committed_ == offers_) {
    cursor_ = offered_;
    moved_ = true;
  }
  return locked;
}

Cursor Stream::upcoming() const {
  if (!moved_) return cursor_;
  return order_->ended(cursor_) ? order_->next_epoch(cursor_) : Cursor{cursor_.epoch + 1, 0, 0};
}

void Stream::seek(const Cursor& cursor) {
  // The pending orders follow on from the last offer, into the next epoch too.
  const bool follows =
      cursor == offered_ || (order_->ended(offered_) && cursor == order_->next_epoch(offered_));
  if (!follows) feed().cancel();
  if (!follows || ahead_ == offered_) ahead_ = cursor;
  offered_ = cursor_ = cursor;
  ++offers_;
  moved_ = false;
  pass_.reset();
}

void Stream::top_up() {
  while (feed().has_room()) {
    if (!order_->foreseeable() && order_->ended(ahead_)) return;
    const Cursor next = order_->ended(ahead_) ? order_->next_epoch(ahead_) : ahead_;
    if (order_->ended(next)) return;
    BatchRequest order = order_->order(next);
    if (!order_->foreseeable()) check_ids(order.ids, "the sampler");
    feed().post(std::move(order));
    ahead_ = order_->advance(next);
  }
}

std::uint64_t Stream::steps() {
  const auto locked = lock_position();
  return order_->steps(pass_.expired() ? upcoming() : cursor_);
}

std::uint64_t Stream::epoch() {
  const auto locked = lock_position();
  return cursor_.epoch;
}

void Stream::set_epoch(std::uint64_t epoch) {
  const auto locked = lock_position();
  if (!moved_ && epoch == cursor_.epoch) return;
  // Naming the epoch that would come anyway keeps its carry.
  const bool next = order_->ended(cursor_) && epoch == cursor_.epoch + 1;
  seek(next ? order_->next_epoch(cursor_) : Cursor{epoch, 0, 0});
}

proto::Document Stream::state() {
  const auto locked = lock_position();
  return order_->save(cursor_);
}

void Stream::restore(const proto::Document& state) {
  const auto locked = lock_position();
  with_public_errors([&] {
    seek(order_->load(state));
    top_up();
  });
}

void Stream::reshard(proto::Shard shard, bool packed) {
  const auto locked = lock_position();
  with_public_errors([&] {
    feed().cancel();
    feed().set_shard(shard);
    const Cursor start = upcoming();
    proto::Spec resharded = spec();
    resharded.shard = shard;
    order_ = std::make_unique<Plan>(resharded, opened().count, opened().fingerprint, packed);
    ahead_ = offered_ = start;
    seek(start);
    top_up();
  });
}

}  // namespace stoker::client
