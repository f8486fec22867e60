#pragma once

#include <optional>
#include <stoker/errors.hpp>

#include "client/src/queue/hooks.hpp"
#include "common/channel.hpp"
#include "common/paths.hpp"

namespace stoker::client {

/// Every wait is cut into *slices* of this length. Between them, the client checks for faults and signals.
inline constexpr common::Seconds kSlice(0.025);
/// The time that a daemon has to answer. One that has been stopped still accepts connections.
inline constexpr common::Seconds kAnswerTimeout(5);
inline constexpr common::Seconds kStartTimeout(30);

/// A time limit for a wait that goes in slices. Time during which this process is suspended does not count.
class Deadline {
 public:
  Deadline(common::Seconds limit, const Hooks& hooks) : limit_(limit), hooks_(hooks) {}

  /// Call it between slices. It runs the on_wait hook.
  bool has_time_left() {
    hooks_.on_wait();
    return (spent_ += time_.advance()) < limit_;
  }
  void restart() { spent_ = {}; }

 private:
  common::Seconds limit_;
  const Hooks& hooks_;
  common::ObservedTime time_{kSlice * 4};
  common::Seconds spent_{};
};

/// A socket to this user's daemon.
class Connection {
 public:
  /// Connects, or returns nothing if no daemon runs. Throws DaemonUnavailable where one cannot be reached, or
  /// is another user's.
  static std::optional<Connection> find(const std::filesystem::path& path = common::socket_path());
  /// Connects, and first starts a daemon if none runs. Throws DaemonUnavailable.
  static Connection find_or_start(bool leave_when_idle, const Hooks& hooks);

  /// Returns the next message, or nothing at the connection's end. Throws DaemonUnavailable if the daemon is
  /// silent until the deadline, or is of another version.
  std::optional<common::Received> await(Deadline& deadline);

  common::Channel& channel() { return channel_; }
  [[nodiscard]] int daemon_pid() const { return daemon_pid_; }
  /// Returns an error that reads "the daemon (pid 7) at /run/x.sock <what>".
  [[nodiscard]] DaemonUnavailable unavailable(const std::string& what) const;

 private:
  Connection(common::Fd socket, std::string path, int daemon_pid)
      : channel_(std::move(socket)), path_(std::move(path)), daemon_pid_(daemon_pid) {}

  common::Channel channel_;
  std::string path_;
  int daemon_pid_;
};

}  // namespace stoker::client
