#pragma once

#include <memory>
#include <optional>

#include "client/src/api/errors.hpp"
#include "client/src/queue/connection.hpp"
#include "client/src/queue/request.hpp"
#include "client/src/queue/slots.hpp"
#include "common/ring/ring.hpp"

namespace stoker::client {

/// The queue was killed before it was open. Users see it as the QueueKilled that it is.
struct LostWhileOpening : QueueKilled {
  explicit LostWhileOpening(proto::Cause why) : QueueKilled(to_error(why)), cause(std::move(why)) {}

  proto::Cause cause;
};

/// One queue on one daemon: the connection, the ring, and the watch on whether both still work.
class Link {
 public:
  /// Opens the queue. The arguments must outlive the link. Throws SpecError, DaemonUnavailable or
  /// LostWhileOpening.
  Link(const Request& request, const Hooks& hooks);

  [[nodiscard]] const std::shared_ptr<const proto::Opened>& opened() const { return opened_; }
  [[nodiscard]] const common::Ring& ring() const { return ring_.value(); }
  [[nodiscard]] proto::ConsumerCounters& seat() const {
    return ring().header().consumers.at(opened_->consumer);
  }
  /// The way to the ring's slots, which must not outlive the link. It can be had once.
  std::unique_ptr<Slots> slots();
  /// A shared Python queue's record of its modules, and otherwise no descriptor. It can be had once.
  common::Fd modules() { return std::move(modules_); }

  /// Takes in the daemon's messages and checks the deadlines. Call it on every read, when it is cheap,
  /// and with `starved` after every slice of a wait for the workers.
  void watch(bool starved);
  /// Set once the queue is killed.
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return cause_; }
  [[nodiscard]] const proto::Restarts& restarts() const { return restarts_; }
  /// Kills the queue, unless it has a cause already.
  void kill(const proto::Cause& cause);

  /// Throws DaemonUnavailable.
  proto::QueueStatus status();
  /// Ends the queue, and waits a little for its workers to go.
  void close();

 private:
  /// Returns false if the daemon hung up before it took the request.
  bool open(const Request& request, bool can_replace_daemon);
  void hear(const proto::Message& message);
  void check_deadlines(bool starved);
  [[nodiscard]] proto::Cause daemon_lost() const;

  const Hooks& hooks_;
  common::Seconds timeout_;
  Connection connection_;
  std::shared_ptr<const proto::Opened> opened_;
  std::optional<common::Ring> ring_;
  common::Fd scheduler_;  ///< Where the queue is shared.
  common::Fd modules_;
  std::uint32_t statuses_owed_ = 0;  ///< A wait for one may be abandoned, and its answer still come.
  std::optional<proto::Cause> cause_;
  proto::Restarts restarts_;

  common::Clock::time_point next_look_;
  common::ObservedTime time_{kSlice * 4};
  std::uint64_t daemon_heartbeat_ = 0;
  common::Seconds daemon_still_{};
  std::uint64_t samples_ = 0;
  common::Seconds workers_still_{};
};

}  // namespace stoker::client
