#pragma once

#include <optional>
#include <vector>

#include "daemon/supervisor/peer.hpp"

namespace stoker::daemon {

/// The clients that read one queue, by their seats in its ring. A seat is never used twice.
class Consumers {
 public:
  struct Consumer {
    Peer* peer = nullptr;  ///< Null once it has left.
    int pid = 0;
    common::Fd life;  ///< It holds a lock on this file.
    /// Its own end, and the scheduler's. A message that carries one may wait to be sent.
    std::pair<common::Fd, common::Fd> scheduler_sockets{};
    std::optional<double> share_timeout{};
  };

  /// Returns its seat. `peer` must last until it leaves.
  std::uint32_t add(Peer& peer, int pid, common::Fd life);
  /// Tells the scheduler too. A child that the consumer forked could hold their socket open.
  void leave(std::uint32_t seat);

  Consumer& operator[](std::uint32_t seat) { return all_.at(seat); }
  const Consumer& operator[](std::uint32_t seat) const { return all_.at(seat); }
  /// Those that have left included.
  [[nodiscard]] std::uint32_t seats() const { return static_cast<std::uint32_t>(all_.size()); }
  /// The seats of those that have not.
  [[nodiscard]] std::vector<std::uint32_t> present() const;

  void send(const proto::Message& message);
  /// The same, but it passes over any that has not read what it was sent before.
  void offer(const proto::Message& message);
  [[nodiscard]] bool backed_up() const;

 private:
  std::vector<Consumer> all_;
};

}  // namespace stoker::daemon
