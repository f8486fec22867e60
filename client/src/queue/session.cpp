#include "client/src/queue/session.hpp"

#include <unistd.h>

#include "client/src/api/errors.hpp"

namespace stoker::client {

using proto::concat;

Session::Session(Request request, Hooks hooks)
    : owner_(::getpid()),
      spec_(request.spec),
      feed_(with_public_errors([&] { return std::make_unique<Feed>(std::move(request), std::move(hooks)); })),
      opened_(feed_->opened()) {}

Session::~Session() {
  try {
    close();
  } catch (const std::exception&) {
    // The connection ends all the same, and the queue with it.
  }
}

bool Session::has_room() {
  const auto locked = lock();
  feed().check();
  return feed().has_room();
}

void Session::post(BatchRequest order) {
  const auto locked = lock();
  check_ids(order.ids, "the sampler");
  with_public_errors([&] { feed().post(std::move(order)); });
}

std::shared_ptr<BatchData> Session::take() {
  const auto locked = lock();
  feed().check();
  if (!feed().has_pending()) throw Error("no batch has been ordered, so none can be taken");
  return with_public_errors([&] { return feed().take(); });
}

bool Session::await_room() {
  const auto locked = lock();
  if (!has_room() && !feed().has_pending()) with_public_errors([&] { feed().take(); });
  return has_room();
}

std::shared_ptr<BatchData> Session::peek() {
  const auto locked = lock();
  return with_public_errors([&] { return feed().peek(); });
}

void Session::cancel() {
  const auto locked = lock();
  feed().cancel();
}

std::shared_ptr<BatchData> Session::fetch(std::span<const std::int64_t> ids, std::uint64_t epoch) {
  const auto locked = lock();
  feed().check();
  check_ids(ids, "fetch");
  const auto rows = static_cast<std::uint32_t>(ids.size());
  const BatchRequest order{{epoch, 0, 0, rows, rows, draws_key(spec_.seed, epoch, true)},
                           {ids.begin(), ids.end()}};
  return with_public_errors([&] { return feed().fetch(order, closing_); });
}

void Session::check_ids(std::span<const std::int64_t> ids, const char* who) const {
  if (ids.empty() || ids.size() > proto::kMaxRows) {
    throw SpecError(concat(who, ": a batch has from 1 to ", proto::kMaxRows, " ids, not ", ids.size()));
  }
  // A Python dataset need not have a length, and then judges its ids for itself.
  if (opened_->count == 0) return;
  for (const std::int64_t id : ids) {
    if (static_cast<std::uint64_t>(id) < opened_->count) continue;
    throw SpecError(concat(who, ": there is no sample ", id, "; the ids are 0 to ", opened_->count - 1));
  }
}

proto::QueueStatus Session::status() {
  const auto locked = lock();
  return with_public_errors([&] { return feed().link().status(); });
}

void Session::close() {
  if (::getpid() != owner_) return;
  closing_ = true;
  const auto locked = lock();
  // A signal handler may call this from within a fetch or a restart. The destructor then does the rest.
  if (feed_ && !feed_->busy()) with_public_errors([&] { std::exchange(feed_, nullptr)->close(); });
}

std::unique_lock<std::recursive_mutex> Session::lock() {
  if (::getpid() != owner_) {
    throw Error(
        concat("this loader belongs to process ", owner_, ", and cannot be used in its forked child"));
  }
  return std::unique_lock(mutex_);
}

Feed& Session::feed() {
  if (closing_) throw Error("the loader is closed");
  if (feed_->busy()) throw Error("a signal handler cannot use the loader in the middle of this call to it");
  return *feed_;
}

}  // namespace stoker::client
