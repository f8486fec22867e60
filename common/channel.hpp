#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/fd.hpp"
#include "proto/errors.hpp"
#include "proto/messages.hpp"

namespace stoker::common {

/// The other end speaks another version of the protocol.
class WrongVersion : public proto::BadMessage {
 public:
  using proto::BadMessage::BadMessage;
};

struct Received {
  proto::Message message;
  std::vector<Fd> fds;
};

/// Sends and receives messages and descriptors over a Unix stream socket. Only `receive` blocks, and no
/// method raises SIGPIPE.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  /// Sends as much as the socket accepts now, and keeps the rest for `flush`. The descriptors must stay open
  /// until they are sent. They are not duplicated, because closing a duplicate would drop this process's
  /// fcntl locks.
  void send(const proto::Message& message, std::span<const int> fds = {});
  /// Sends more of the backlog. Returns whether all of it has been sent.
  bool flush();
  [[nodiscard]] std::size_t backlog() const { return outbox_.size(); }

  /// Returns the next message if all of it has arrived. Throws BadMessage if it is invalid.
  std::optional<Received> try_receive();
  /// Like try_receive, but it also flushes, and waits for at most `limit` or until a signal arrives.
  std::optional<Received> receive(Seconds limit);
  /// Returns whether the other end has closed and everything that it sent has been received.
  [[nodiscard]] bool ended() const { return ended_; }

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  struct Outgoing {
    std::string bytes;
    std::vector<int> fds;
    std::size_t sent = 0;
  };

  /// Reads until the inbox holds `bytes`, and returns whether it does. It never reads further, since
  /// descriptors belong to the message that they came with.
  bool fill(std::size_t bytes);

  Fd socket_;
  std::deque<Outgoing> outbox_;
  std::string inbox_;
  std::vector<Fd> inbox_fds_;
  bool ended_ = false;
};

}  // namespace stoker::common
