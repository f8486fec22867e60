#include "client/src/order/prefetcher.hpp"

namespace stoker::client {

bool Prefetcher::top_up(RequestSource& source) {
  while (pending_.size() < depth_ && !failure_ && session_.has_room()) {
    try {
      std::optional<Step> step = source.next();
      if (!step) return false;
      session_.post(std::move(step->request));
      pending_.push_back(std::move(step->after));
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
  }
  return true;
}

Prefetcher::Taken Prefetcher::take(RequestSource& source) {
  if (pending_.empty() && !failure_ && !session_.await_room()) return {};
  const bool more = top_up(source);
  if (pending_.empty()) {
    check();
    return {.ended = !more};
  }
  Taken taken{session_.take()};
  if (!taken.batch) return {};
  taken.after = std::move(pending_.front());
  pending_.pop_front();
  return source.accept(*taken.batch, taken.after) ? std::move(taken) : Taken();
}

void Prefetcher::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Prefetcher::cancel() {
  session_.cancel();
  pending_.clear();
  failure_ = nullptr;
}

}  // namespace stoker::client
