#include "daemon/supervisor/consumers.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace stoker::daemon {

std::uint32_t Consumers::add(Peer& peer, int pid, common::Fd life) {
  all_.push_back({&peer, pid, std::move(life)});
  return seats() - 1;
}

void Consumers::leave(std::uint32_t seat) {
  Consumer& consumer = all_.at(seat);
  consumer.peer = nullptr;
  if (consumer.scheduler_sockets.first) ::shutdown(consumer.scheduler_sockets.first.get(), SHUT_RDWR);
}

std::vector<std::uint32_t> Consumers::present() const {
  std::vector<std::uint32_t> found;
  for (std::uint32_t seat = 0; seat < seats(); ++seat) {
    if (all_[seat].peer != nullptr) found.push_back(seat);
  }
  return found;
}

void Consumers::send(const proto::Message& message) {
  for (const std::uint32_t seat : present()) all_[seat].peer->send(message);
}

void Consumers::offer(const proto::Message& message) {
  for (const std::uint32_t seat : present()) {
    if (!all_[seat].peer->backed_up()) all_[seat].peer->send(message);
  }
}

bool Consumers::backed_up() const {
  return std::ranges::any_of(
      all_, [](const Consumer& each) { return each.peer != nullptr && each.peer->backed_up(); });
}

}  // namespace stoker::daemon
