#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "client/src/api/errors.hpp"
#include "client/src/queue/connection.hpp"
#include "client/src/queue/request.hpp"
#include "client/src/queue/slot_access.hpp"
#include "common/ring/ring.hpp"

namespace stoker::client {

/// The queue was killed before it was open. Users catch it as a QueueKilled.
struct LostWhileOpening : QueueKilled {
  explicit LostWhileOpening(proto::Cause why) : QueueKilled(to_error(why)), cause(std::move(why)) {}

  proto::Cause cause;
};

/// What the daemon has said of a queue while it was being closed.
struct LastMessages {
  std::optional<proto::QueueStatus> status;
  std::vector<std::string> warnings;  ///< These have not been passed to a hook.
};

/// Holds the socket and the ring of one open queue, and watches whether the daemon and the workers still run.
class QueueConnection {
 public:
  /// Opens the queue. The arguments must outlive this object. Throws SpecError, DaemonUnavailable or
  /// LostWhileOpening.
  QueueConnection(const OpenRequest& request, const Hooks& hooks);

  [[nodiscard]] const std::shared_ptr<const proto::Opened>& opened() const { return opened_; }
  [[nodiscard]] const common::Ring& ring() const { return ring_.value(); }
  [[nodiscard]] proto::ConsumerCounters& counters() const {
    return ring().header().consumers.at(opened_->consumer);
  }
  /// Returns the access to the ring's slots, which must not outlive this object. Call it only once.
  std::unique_ptr<SlotAccess> slots();
  /// Returns a shared Python queue's record of its modules, or else no descriptor. Call it only once.
  common::Fd modules() { return std::move(modules_); }

  /// Takes in the daemon's messages and checks the deadlines. Call it on every read, which is cheap,
  /// and with `waiting` after every slice of a wait for the workers.
  void watch(bool waiting);
  /// Returns why the queue was killed, or nothing while it lives.
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return cause_; }
  [[nodiscard]] const proto::Restarts& restarts() const { return restarts_; }
  /// Kills the queue, unless it has a cause already.
  void kill(const proto::Cause& cause);

  /// Asks the daemon for the status of the queue. Returns nothing if the daemon has died, which kills the
  /// queue. Throws DaemonUnavailable if it does not answer.
  std::optional<proto::QueueStatus> status();
  [[nodiscard]] DaemonUnavailable daemon_gone() const { return daemon_.unavailable("has gone"); }
  /// Asks the template for the names of at most AskNames::kMostIds samples. Returns nothing if the queue is
  /// killed first, as it is if no answer comes within the timeout. It gives up if `closing` is set.
  std::optional<std::vector<std::string>> names(std::span<const std::int64_t> ids,
                                                const std::atomic<bool>& closing);
  /// Ends the queue, and waits a little for its workers to go. It calls no hook.
  LastMessages close();

 private:
  /// Returns false if the daemon hung up before it took the request.
  bool open(const OpenRequest& request, bool can_replace_daemon);
  void handle_message(const proto::Message& message);
  void check_deadlines(bool waiting);
  [[nodiscard]] proto::Cause daemon_lost() const;

  const Hooks& hooks_;
  common::Seconds timeout_;
  Connection daemon_;
  std::shared_ptr<const proto::Opened> opened_;
  std::optional<common::Ring> ring_;
  common::Fd scheduler_;  ///< It is open only if the queue is shared.
  common::Fd modules_;
  /// The number of status requests that have no answer yet. A wait may be abandoned, and its answer still
  /// come.
  std::uint32_t statuses_owed_ = 0;
  std::uint64_t names_asked_ = 0;  ///< The number of the last AskNames.
  std::optional<proto::Cause> cause_;
  proto::Restarts restarts_;

  common::Clock::time_point next_look_;
  common::ObservedTime time_{kSlice * 4};
  std::uint64_t daemon_heartbeat_ = 0;
  common::Seconds daemon_stalled_for_{};
  std::uint64_t samples_ = 0;
  common::Seconds workers_stalled_for_{};
};

}  // namespace stoker::client
