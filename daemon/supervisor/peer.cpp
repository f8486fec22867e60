#include "daemon/supervisor/peer.hpp"

#include <sys/socket.h>

namespace stoker::daemon {

Peer::Peer(EventLoop& loop, common::Fd socket, OnMessage on_message)
    : channel_(std::move(socket)), watch_(loop, channel_.fd()), on_message_(std::move(on_message)) {
  await_input();
}

void Peer::send(const proto::Message& message, std::span<const int> fds) {
  constexpr std::size_t kLongestBacklog = 4096;
  try {
    if (channel_.backlog() >= kLongestBacklog) throw proto::BadMessage("it does not read what it is sent");
    channel_.send(message, fds);
    flush();
  } catch (const std::exception& error) {
    fault_ = error.what();
  }
}

void Peer::drain() {
  // The limit keeps a peer that sends without pause from starving the others.
  constexpr int kMostAtOnce = 256;
  try {
    for (int count = 0; count < kMostAtOnce && !ended(); ++count) {
      auto received = channel_.try_receive();
      if (!received) return;
      on_message_(*received);
    }
  } catch (const std::exception& error) {
    // A client of another version cannot decode this reply, but its header shows the mismatch.
    send(proto::Refused{error.what()});
    fault_ = error.what();
  }
}

void Peer::end_output() const { ::shutdown(channel_.fd(), SHUT_WR); }

void Peer::await_input() {
  watch_.when_readable([this] {
    drain();
    if (!ended()) await_input();
  });
}

void Peer::flush() {
  if (flushing_ || channel_.flush()) return;
  flushing_ = true;
  watch_.when_writable([this] {
    flushing_ = false;
    flush();
  });
}

}  // namespace stoker::daemon
