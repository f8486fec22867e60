#include "client/src/queue/queue_connection.hpp"

#include <sys/socket.h>

#include <limits>

#include "client/src/api/errors.hpp"
#include "client/src/queue/notices.hpp"
#include "common/limits.hpp"

namespace stoker::client {

using common::Seconds;
using proto::concat;

namespace {

/// The supervisor ticks ten times a second, and a loaded machine can make it miss a few.
constexpr Seconds kLeastSilence(1);
constexpr int kAttempts = 5;

}  // namespace

QueueConnection::QueueConnection(const OpenRequest& request, const Hooks& hooks)
    : hooks_(hooks),
      timeout_(request.spec.timeout),
      daemon_(Connection::find_or_start(true, hooks)),
      restarts_(request.open.restarts) {
  // An idle daemon may exit just as a client connects, and one that cannot grant this job's limits gives up
  // its socket. A new daemon may be unable to grant them too, so the last two attempts accept tighter limits.
  for (int attempt = 1; !open(request, attempt <= kAttempts - 2); ++attempt) {
    if (attempt == kAttempts) throw LostWhileOpening(daemon_lost());
    daemon_ = Connection::find_or_start(true, hooks);
  }
}

bool QueueConnection::open(const OpenRequest& request, bool can_replace_daemon) {
  std::vector<int> fds(request.fds.size());
  std::transform(request.fds.begin(), request.fds.end(), fds.begin(),
                 [](const common::Fd& fd) { return fd.get(); });
  proto::Open message = request.open;
  // These are read now, so that a daemon which this thread starts can always grant them.
  message.limits = common::inherited_limits();
  message.can_replace_daemon = can_replace_daemon;
  daemon_.channel().send(message, fds);
  ProgressLine progress;
  LongSteps steps;
  common::ObservedTime since_progress(kLeastSilence / 4);
  bool answered = false;
  Deadline deadline(std::clamp(timeout_, kLeastSilence * 2, kStartTimeout), hooks_);
  for (; auto received = daemon_.await(deadline); deadline.restart()) {
    answered = true;
    if (const auto* step = std::get_if<proto::Progress>(&received->message)) {
      if (steps.is_long(step->text, since_progress.advance())) progress.show(step->text);
      if (request.snapshot && request.snapshot->kill_if_deadlocked()) {
        throw LostWhileOpening({.reason = proto::Reason::worker_died,
                                .message = concat("the queue's template process ", proto::kForkDeadlock),
                                .needs_fresh_workers = true});
      }
      continue;
    }
    progress.clear();
    if (const auto* refused = std::get_if<proto::Refused>(&received->message)) {
      if (refused->by_daemon) throw daemon_.unavailable("refuses: " + refused->text);
      throw proto::BadSpec(refused->text);
    }
    if (auto* opened = std::get_if<proto::Opened>(&received->message)) {
      ring_.emplace(common::Segment(std::move(received->fds.at(0))), opened->ring);
      timeout_ = Seconds(opened->timeout.value_or(std::numeric_limits<double>::infinity()));
      if (received->fds.size() > 1) scheduler_ = std::move(received->fds[1]);
      if (received->fds.size() > 2) modules_ = std::move(received->fds[2]);
      opened_ = std::make_shared<const proto::Opened>(std::move(*opened));
      return true;
    }
    handle_message(received->message);
    if (cause_) throw LostWhileOpening(*cause_);
  }
  if (answered) throw LostWhileOpening(daemon_lost());
  return false;
}

std::unique_ptr<SlotAccess> QueueConnection::slots() {
  return scheduler_ ? shared_slots(ring(), opened_, std::move(scheduler_)) : exclusive_slots(ring(), opened_);
}

void QueueConnection::handle_message(const proto::Message& message) {
  // The hook may throw, so it is called only when a message has had all its other effects.
  if (std::holds_alternative<proto::Status>(message)) --statuses_owed_;
  if (const auto* warning = std::get_if<proto::Warning>(&message)) hooks_.warn(warning->text);
  if (const auto* healed = std::get_if<proto::Healed>(&message)) {
    restarts_ = healed->restarts;
    workers_stalled_for_ = {};
    hooks_.warn(healed->text);
  }
  if (const auto* killed = std::get_if<proto::Killed>(&message); killed != nullptr && !cause_)
    cause_ = killed->cause;
}

void QueueConnection::watch(bool waiting) {
  if (!waiting) workers_stalled_for_ = {};
  const common::Clock::time_point now = common::Clock::now();
  if (cause_ || (!waiting && now < next_look_)) return;
  next_look_ = now + std::chrono::duration_cast<common::Clock::duration>(kSlice);
  common::Channel& channel = daemon_.channel();
  while (const auto received = channel.try_receive()) handle_message(received->message);
  if (channel.ended()) kill(daemon_lost());
  check_deadlines(waiting);
}

void QueueConnection::check_deadlines(bool waiting) {
  const Seconds elapsed = time_.advance();
  const std::uint64_t heartbeat = ring().header().heartbeat;
  daemon_stalled_for_ =
      std::exchange(daemon_heartbeat_, heartbeat) == heartbeat ? daemon_stalled_for_ + elapsed : Seconds();
  if (const Seconds limit = std::max(timeout_, kLeastSilence); daemon_stalled_for_ >= limit) {
    kill({.reason = proto::Reason::timeout,
          .message = concat("the daemon (pid ", daemon_.daemon_pid(), ") has not run for ", limit.count(),
                            " s: is it stopped?"),
          .pid = daemon_.daemon_pid()});
  }
  if (!waiting) return;
  // This check is for a stall that the supervisor cannot see. Its limit is longer than the timeout, so that
  // the supervisor's report, which names the worker, comes first. Waiting for another member of a shared
  // queue is no stall: share_timeout limits that.
  std::uint64_t samples = ring().header().slow_member_waits;
  for (common::WorkerId id = 0; id < ring().shape().workers; ++id) {
    if (ring().worker(id).heartbeat == 0) workers_stalled_for_ = {};
    samples += ring().worker(id).samples;
  }
  workers_stalled_for_ =
      std::exchange(samples_, samples) == samples ? workers_stalled_for_ + elapsed : Seconds();
  if (workers_stalled_for_ >= timeout_ + kAnswerTimeout) {
    kill({.reason = proto::Reason::timeout,
          .message = concat("no worker has taken up the batch for ", timeout_.count(), " s")});
  }
}

proto::Cause QueueConnection::daemon_lost() const {
  return {.reason = proto::Reason::daemon_lost,
          .message = concat("the daemon (pid ", daemon_.daemon_pid(), ") died"),
          .pid = daemon_.daemon_pid(),
          .reopening_helps = true};
}

void QueueConnection::kill(const proto::Cause& cause) {
  if (cause_) return;
  cause_ = cause;
  daemon_.channel().send(proto::Killed{cause});
}

std::optional<proto::QueueStatus> QueueConnection::status() {
  daemon_.channel().send(proto::AskStatus{true});
  ++statuses_owed_;
  Deadline deadline(kAnswerTimeout, hooks_);
  while (const auto received = daemon_.await(deadline)) {
    handle_message(received->message);
    if (statuses_owed_ == 0) return std::get<proto::Status>(received->message).queues.at(0);
  }
  kill(daemon_lost());
  return std::nullopt;
}

std::optional<std::vector<std::string>> QueueConnection::names(std::span<const std::int64_t> ids,
                                                               const std::atomic<bool>& closing) {
  common::Channel& channel = daemon_.channel();
  channel.send(proto::AskNames{++names_asked_, {ids.begin(), ids.end()}});
  const Seconds limit = std::max(timeout_, kAnswerTimeout);
  for (Deadline deadline(limit, hooks_); !cause_;) {
    if (closing) throw Error("the loader is closed");
    if (std::optional<common::Received> received = channel.receive(kSlice)) {
      auto* answer = std::get_if<proto::Names>(&received->message);
      if (answer != nullptr && answer->number == names_asked_) return std::move(answer->names);
      handle_message(received->message);
    } else if (channel.ended()) {
      kill(daemon_lost());
    } else if (!deadline.has_time_left()) {
      kill({.reason = proto::Reason::timeout,
            .message = concat("the queue's template process has given no names for ", limit.count(),
                              " s: is it or the daemon stopped?")});
    }
  }
  return std::nullopt;
}

LastMessages QueueConnection::close() {
  common::Channel& channel = daemon_.channel();
  channel.send(proto::AskStatus{true});
  channel.flush();
  ::shutdown(channel.fd(), SHUT_WR);
  LastMessages last;
  const auto deadline = common::Clock::now() + kLeastSilence;
  while (!channel.ended() && common::Clock::now() < deadline) {
    const std::optional<common::Received> received = channel.receive(kSlice);
    const proto::Message* message = received ? &received->message : nullptr;
    if (const auto* status = std::get_if<proto::Status>(message)) last.status = status->queues.at(0);
    if (const auto* warning = std::get_if<proto::Warning>(message)) last.warnings.push_back(warning->text);
    if (const auto* healed = std::get_if<proto::Healed>(message)) last.warnings.push_back(healed->text);
  }
  return last;
}

}  // namespace stoker::client
