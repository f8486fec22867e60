#include "daemon/supervisor/consumers.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace stoker::daemon {

common::ConsumerId Consumers::add(Peer& peer, int pid, common::Fd liveness_lock) {
  all_.push_back({&peer, pid, std::move(liveness_lock)});
  return joined() - 1;
}

void Consumers::leave(common::ConsumerId id) {
  Consumer& consumer = all_.at(id);
  consumer.peer = nullptr;
  if (consumer.scheduler_sockets.first) ::shutdown(consumer.scheduler_sockets.first.get(), SHUT_RDWR);
}

std::vector<common::ConsumerId> Consumers::present() const {
  std::vector<common::ConsumerId> found;
  for (common::ConsumerId id = 0; id < joined(); ++id) {
    if (all_[id].peer != nullptr) found.push_back(id);
  }
  return found;
}

void Consumers::send(const proto::Message& message) {
  for (const common::ConsumerId id : present()) all_[id].peer->send(message);
}

void Consumers::send_if_idle(const proto::Message& message) {
  for (const common::ConsumerId id : present()) {
    if (!all_[id].peer->has_backlog()) all_[id].peer->send(message);
  }
}

bool Consumers::has_backlog() const {
  return std::ranges::any_of(
      all_, [](const Consumer& each) { return each.peer != nullptr && each.peer->has_backlog(); });
}

}  // namespace stoker::daemon
