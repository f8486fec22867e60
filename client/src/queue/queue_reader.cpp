#include "client/src/queue/queue_reader.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "client/src/api/errors.hpp"

namespace stoker::client {
namespace {

using proto::Cause;
using proto::concat;
using proto::Reason;

/// Sets a flag for a scope.
class ScopedFlag {
 public:
  explicit ScopedFlag(bool& flag) : flag_(flag), before_(std::exchange(flag, true)) {}
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

/// Returns hooks that set `busy` while they run. A hook may run signal handlers, which may use the loader.
Hooks guarded(Hooks hooks, bool& busy) {
  return {[on_wait = std::move(hooks.on_wait), &busy] {
            const ScopedFlag in_hook(busy);
            on_wait();
          },
          [warn = std::move(hooks.warn), &busy](const std::string& text) {
            const ScopedFlag in_hook(busy);
            warn(text);
          }};
}

}  // namespace

QueueReader::QueueReader(OpenRequest request, Hooks hooks)
    : open_request_(std::move(request)),
      program_hooks_(guarded(std::move(hooks), busy_)),
      hooks_{[this] {
               flush_warnings();
               program_hooks_.on_wait();
             },
             [this](const std::string& text) {
               warnings_.add(text);
               flush_warnings();
             }} {
  std::vector<Cause> losses;
  connection_ = connect(losses);
  opened_ = connection_->opened();
  slots_ = connection_->slots();
  // If this loader leaves a shared queue, its own must run the same code.
  if (common::Fd modules = connection_->modules())
    open_request_.fds.at(proto::Open::modules) = std::move(modules);
  report_healing(losses);
  flush_warnings();
}

bool QueueReader::has_room() {
  // Workers outlive a stopped daemon, and would keep a killed queue going.
  return slots_->reclaim() && !connection_->cause();
}

void QueueReader::post(BatchRequest request) {
  // A worker may die on this request before take is called. That restart must count in the request's epoch.
  if (pending_.empty()) enter_epoch(request.ticket.epoch);
  pending_.push_back({slots_->post(request), std::move(request)});
}

void QueueReader::enter_epoch(std::uint64_t epoch) {
  if (epoch == epoch_) return;
  connection_->ring().header().epoch = epoch_ = epoch;
  skipped_ = 0;
}

void QueueReader::cancel() {
  // Newest first, since the workers are taking the oldest.
  for (; !pending_.empty(); pending_.pop_back()) {
    slots_->withdraw(pending_.back().slot, pending_.back().peeked != nullptr);
  }
  skipped_ = 0;
}

std::shared_ptr<BatchData> QueueReader::take() {
  flush_warnings();
  if (pending_.empty()) {
    if (connection_->cause()) {
      recover();
    } else if (const auto slot = slots_->draining()) {
      await(*slot);
    }
    return nullptr;
  }
  enter_epoch(pending_.front().request.ticket.epoch);
  const RequestHandle slot = pending_.front().slot;
  if (!await(slot)) return nullptr;
  const bool report = !std::exchange(pending_.front().reported, true);
  std::shared_ptr<BatchData> batch = collect(slot, pending_.front().request, report);
  if (report) count_skips(*batch);
  flush_warnings();
  if (pending_.front().peeked) {
    batch = pending_.front().peeked;
  } else {
    slots_->hand_over(slot, *batch);
  }
  pending_.pop_front();
  connection_->counters().delivered += batch->request.ticket.rows;
  return batch;
}

std::shared_ptr<BatchData> QueueReader::peek() {
  if (pending_.empty()) return nullptr;
  Pending& next = pending_.front();
  if (next.peeked) return next.peeked;
  try {
    next.peeked =
        slots_->lease_early(next.slot, next.request, open_request_.spec.on_error == proto::OnError::skip);
  } catch (const proto::BadMessage&) {
    // This error and the next are left for take, which reports them at their position in the stream.
    return nullptr;
  } catch (const common::OutOfMemory&) {
    return nullptr;
  }
  return next.peeked;
}

std::shared_ptr<BatchData> QueueReader::fetch(const BatchRequest& request, const std::atomic<bool>& closing) {
  if (connection_->cause()) recover();
  // An earlier fetch may have been abandoned.
  slots_->withdraw(slots_->fetch_handle(), false);
  for (std::uint64_t posted_in = 0;;) {
    const RequestHandle slot = slots_->fetch_handle();
    if (!await(slot)) {
      hooks_.on_wait();
      if (closing) throw Error("the loader is closed");
    } else if (std::exchange(posted_in, openings_) != openings_) {
      slots_->post_fetch(request);
    } else {
      std::shared_ptr<BatchData> batch = collect(slot, request, true);
      slots_->hand_over(slot, *batch);
      flush_warnings();
      return batch;
    }
  }
}

std::vector<std::string> QueueReader::names(std::span<const std::int64_t> ids,
                                            const std::atomic<bool>& closing) {
  std::vector<std::string> all;
  while (!ids.empty()) {
    if (connection_->cause()) recover();
    const std::size_t count = std::min(ids.size(), proto::AskNames::kMostIds);
    if (auto some = connection_->names(ids.first(count), closing)) {
      std::ranges::move(*some, std::back_inserter(all));
      ids = ids.subspan(count);
    }
  }
  return all;
}

proto::QueueStatus QueueReader::status() {
  for (;;) {
    if (std::optional<proto::QueueStatus> status = connection_->status()) return *std::move(status);
    if (failure_ || open_request_.spec.restarts == 0) throw connection_->daemon_gone();
    recover();
  }
}

bool QueueReader::await(RequestHandle slot) {
  bool filled = slots_->filled(slot);
  if (!filled && !connection_->cause() && !slots_->dropped()) {
    const common::Clock::time_point start = common::Clock::now();
    slots_->wait(slot, kSlice);
    connection_->counters().waited_ns +=
        static_cast<std::uint64_t>(std::chrono::nanoseconds(common::Clock::now() - start).count());
    filled = slots_->filled(slot);
  }
  connection_->watch(!filled);
  if (filled || slots_->filled(slot)) return true;
  if (const auto why = slots_->dropped()) {
    leave_share(*why);
  } else if (connection_->cause()) {
    recover();
  }
  return false;
}

std::shared_ptr<BatchData> QueueReader::collect(RequestHandle slot, const BatchRequest& request,
                                                bool report) {
  std::optional<Cause> cause;
  try {
    for (const std::string& bytes : slots_->collect(slot)) {
      const proto::Message message = proto::decode(bytes);
      if (const auto* skips = std::get_if<proto::Warning>(&message); skips != nullptr && report) {
        std::istringstream lines(skips->text);
        for (std::string line; std::getline(lines, line);) {
          // A worker repeats its other warnings with each batch.
          if (line.starts_with(proto::kSkipWarning) || value_warnings_.insert(line).second)
            warnings_.add(line);
        }
      }
      if (const auto* killed = std::get_if<proto::Killed>(&message); killed != nullptr && !cause)
        cause = killed->cause;
    }
    if (!cause) return slots_->read(slot, request, open_request_.spec.on_error == proto::OnError::skip);
  } catch (const proto::BadMessage& error) {
    cause = {.reason = Reason::worker_died, .message = concat("a worker damaged the ring: ", error.what())};
  } catch (const common::OutOfMemory& error) {
    cause = {.reason = Reason::out_of_memory, .message = error.what()};
  }
  const std::string position =
      slot == slots_->fetch_handle()
          ? "In a fetch."
          : proto::describe_position(request.ticket.epoch, request.ticket.step, open_request_.spec.seed);
  cause->detail = concat(position, cause->detail.empty() ? "" : " ", cause->detail);
  fail(*cause);
}

void QueueReader::count_skips(const BatchData& batch) {
  if (batch.skipped.empty()) return;
  const proto::Spec& spec = open_request_.spec;
  // A stream has no size, so a fraction is of the epoch's samples so far, or of this many if those are fewer.
  constexpr std::uint64_t kLeastStreamed = 10'000;
  const std::uint64_t streamed = std::max(kLeastStreamed, (batch.request.ticket.step + 1) * spec.batch_size);
  const double share =
      opened_->stream ? static_cast<double>(streamed)
                      : static_cast<double>(opened_->count) / spec.shard.value_or(proto::Shard()).world_size;
  const bool fraction = spec.max_errors > 0 && spec.max_errors < 1;
  const double cap = fraction ? std::max(1.0, std::floor(spec.max_errors * share)) : spec.max_errors;
  for (const std::int64_t id : batch.skipped) {
    if (static_cast<double>(++skipped_) <= cap) continue;
    fail({.reason = Reason::sample_error,
          .message = concat("sample ", id, " makes ", skipped_,
                            " bad ones in this epoch, and max_errors allows ", skipped_ - 1),
          .detail = proto::describe_position(epoch_, batch.request.ticket.step, spec.seed) +
                    " The warnings name each.",
          .sample = id});
  }
}

void QueueReader::recover() {
  const Cause cause = connection_->cause().value();
  if (cause.needs_fresh_workers) {
    use_fresh_workers(cause);
  } else if (!cause.reopening_helps) {
    fail(cause);
  }
  reopen(cause);
  flush_warnings();
}

void QueueReader::use_fresh_workers(const Cause& why) {
  // A hook may have interrupted an earlier call after this step.
  if (!open_request_.snapshot) return;
  const ScopedFlag in_hook(busy_);
  use_interpreter(open_request_.fresh_interpreter(why), open_request_);
}

void QueueReader::leave_share(const std::string& why) {
  const std::string subject =
      concat("this loader of share \"", open_request_.spec.share.value_or(""), "\" ", why);
  reopen({Reason::stopped, subject});
  hooks_.warn(subject + ", and goes on with a queue of its own");
}

void QueueReader::reopen(const Cause& why) {
  // The others who shared the queue are elsewhere in the stream by now. The new ring must have
  // the same shape, so that lanes and pending requests fit.
  open_request_.open.share.reset();
  open_request_.open.workers = opened_->ring.row_workers();
  open_request_.open.capacity = opened_->ring.capacity;
  // If a hook has interrupted an earlier call, this takes back the restarts that it spent.
  open_request_.open.restarts = connection_->restarts();
  std::vector<Cause> losses;
  if (why.reopening_helps) losses.push_back(why);
  try {
    with_public_errors([&] { adopt(connect(losses)); });
    return report_healing(losses);
  } catch (const LostWhileOpening& error) {
    failure_ = error.cause;
  } catch (const Error& error) {
    const bool again = why.reopening_helps || why.needs_fresh_workers;
    const char* what = again ? "It could not be opened again: " : "It could not get a queue of its own: ";
    failure_ = {why.reason, why.message, concat(what, error.what()), why.pid};
  }
  fail(*failure_);
}

std::unique_ptr<QueueConnection> QueueReader::connect(std::vector<Cause>& losses) {
  for (;;) {
    if (!losses.empty() && !open_request_.open.restarts.spend(epoch_, open_request_.spec.restarts)) {
      losses.back().detail = proto::describe_restarts(open_request_.open.restarts,
                                                      open_request_.spec.restarts, "open the queue again");
      throw LostWhileOpening(losses.back());
    }
    if (!losses.empty() && open_request_.snapshot && open_request_.snapshot->has_died()) {
      // A new fork would have the trainer's present state, and could give other batches.
      losses.back().detail = concat(
          "It cannot be opened again, because the copy of the trainer that its workers are forked from (pid ",
          open_request_.snapshot->ids().pid, ") has died. Resume from a saved state.");
      throw LostWhileOpening(losses.back());
    }
    try {
      return std::make_unique<QueueConnection>(open_request_, hooks_);
    } catch (const LostWhileOpening& error) {
      if (error.cause.needs_fresh_workers && open_request_.snapshot) {
        use_fresh_workers(error.cause);
        return std::make_unique<QueueConnection>(open_request_, hooks_);
      }
      if (!error.cause.reopening_helps) throw;
      losses.push_back(error.cause);
    }
  }
}

void QueueReader::adopt(std::unique_ptr<QueueConnection> connection) {
  const proto::Opened& now = *connection->opened();
  if (const auto file = proto::find_changed_file(opened_->files, now.files))
    throw Error(concat("the dataset has changed: ", *file, " is not as it was when the loader was opened"));
  if (now.count != opened_->count || now.fingerprint != opened_->fingerprint ||
      now.fields != opened_->fields || now.stream != opened_->stream) {
    throw Error("the dataset has changed");
  }
  for (Pending& each : pending_) each.peeked.reset();
  slots_->release_memory();
  slots_ = connection->slots();
  connection_ = std::move(connection);
  connection_->ring().header().epoch = epoch_;
  ++openings_;
  for (Pending& each : pending_) each.slot = slots_->post(each.request);
}

void QueueReader::report_healing(const std::vector<Cause>& losses) {
  proto::Restarts restarts = open_request_.open.restarts;
  restarts.in_epoch -= static_cast<std::uint32_t>(losses.size());
  for (const Cause& loss : losses) {
    ++restarts.in_epoch;
    warnings_.add(concat(loss.message, "; the queue was opened again ",
                         describe(restarts, open_request_.spec.restarts)));
  }
}

void QueueReader::fail(const Cause& cause) {
  // A loss that could have been healed is no reason to hide a bad sample that came before it.
  const bool superseded = connection_->cause() && connection_->cause()->reopening_helps;
  connection_->kill(cause);
  if (!failure_) failure_ = superseded ? cause : connection_->cause().value();
  flush_warnings();
  throw to_error(*failure_);
}

void QueueReader::check() const {
  if (failure_) throw to_error(*failure_);
}

LastMessages QueueReader::close() {
  LastMessages last = connection_->close();
  slots_->release_memory();
  return last;
}

}  // namespace stoker::client
