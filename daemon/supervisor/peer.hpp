#pragma once

#include <functional>
#include <string>

#include "common/channel.hpp"
#include "daemon/supervisor/event_loop.hpp"

namespace stoker::daemon {

/// The supervisor's end of a socket to a client or a template. It never blocks.
class Peer {
 public:
  /// Handles one message. If it throws, only this peer's connection ends. It must not destroy the peer.
  using OnMessage = std::function<void(common::Received&)>;

  Peer(EventLoop& loop, common::Fd socket, OnMessage on_message);

  void send(const proto::Message& message, std::span<const int> fds = {});
  /// Handles the messages that have arrived, without waiting for the event loop to notice them.
  void drain();
  /// Tells the other end that nothing more will be sent. Its own messages still arrive.
  void end_output() const;

  /// Returns whether the other end has closed, broken the protocol or stopped reading.
  [[nodiscard]] bool ended() const { return channel_.ended() || !fault_.empty(); }
  /// Returns what the other end did wrong, or an empty string.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] bool has_backlog() const { return channel_.backlog() > 0; }

 private:
  void await_input();
  void flush();

  common::Channel channel_;
  EventLoop::Watch watch_;
  OnMessage on_message_;
  std::string fault_;
  bool flushing_ = false;
};

}  // namespace stoker::daemon
