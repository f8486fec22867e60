#pragma once

#include <optional>
#include <vector>

#include "common/ring/ring.hpp"
#include "daemon/supervisor/peer.hpp"

namespace stoker::daemon {

/// The clients that read one queue. A client's id is the index of its counters in the ring, and is never
/// reused.
class Consumers {
 public:
  struct Consumer {
    Peer* peer = nullptr;  ///< It is null once the client has left.
    int pid = 0;
    common::Fd liveness_lock;  ///< The client holds a lock on this file for as long as it lives.
    /// The client's end and the scheduler's end of their socket. Both stay open here, because the message
    /// that carries one may not have been sent yet.
    std::pair<common::Fd, common::Fd> scheduler_sockets{};
    std::optional<double> share_timeout{};
  };

  /// Adds a client and returns its id. `peer` must stay valid until the client leaves.
  common::ConsumerId add(Peer& peer, int pid, common::Fd liveness_lock);
  /// Marks the client as gone. It also shuts down the client's socket to the scheduler, since a child that
  /// the client forked could keep that open.
  void leave(common::ConsumerId id);

  Consumer& operator[](common::ConsumerId id) { return all_.at(id); }
  const Consumer& operator[](common::ConsumerId id) const { return all_.at(id); }
  /// Returns the number of clients that have joined, including those that have left.
  [[nodiscard]] std::uint32_t joined() const { return static_cast<std::uint32_t>(all_.size()); }
  /// Returns the ids of the clients that have not left.
  [[nodiscard]] std::vector<common::ConsumerId> present() const;

  /// Sends the message to every client that is present.
  void send(const proto::Message& message);
  /// Like `send`, but it skips each client that has not read its earlier messages.
  void send_if_idle(const proto::Message& message);
  [[nodiscard]] bool has_backlog() const;

 private:
  std::vector<Consumer> all_;
};

}  // namespace stoker::daemon
