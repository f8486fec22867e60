#include "client/src/queue/connection.hpp"

#include <unistd.h>

#include <cstring>
#include <thread>

#include "client/src/queue/launcher.hpp"
#include "common/socket.hpp"

namespace stoker::client {

using proto::concat;
using proto::printable;

std::optional<Connection> Connection::find(const std::filesystem::path& path) {
  common::Fd socket = common::connect_to(path);
  if (!socket) {
    const int error = errno;
    if (error != ENOENT && error != ECONNREFUSED) {
      throw DaemonUnavailable(
          printable(concat("cannot reach a daemon at ", path.string(), ": ", std::strerror(error))));
    }
    socket = common::connect_to_alias(path);
    if (!socket) return std::nullopt;
  }
  const ucred peer = common::peer_of(socket.get());
  Connection connection(std::move(socket), path, peer.pid);
  if (peer.uid != ::geteuid()) {
    throw connection.unavailable(
        concat("belongs to uid ", peer.uid, ": set STOKER_SOCKET to a path of your own"));
  }
  return connection;
}

Connection Connection::find_or_start(bool leave_when_idle, const Hooks& hooks) {
  constexpr int kSilentStarts = 3;
  int silent_starts = 0;
  for (Deadline deadline(kAnswerTimeout, hooks);; std::this_thread::sleep_for(kSlice * 4)) {
    if (auto connection = find()) return *std::move(connection);
    const std::optional<std::string> message = launch_daemon(leave_when_idle, hooks);
    if (auto connection = find()) return *std::move(connection);
    // If another daemon holds the socket, that one is about to listen or to exit, so a later try will
    // succeed. A daemon that exited with no message may have been killed, so that is tried again too.
    const bool again =
        message ? message->find(proto::kAlreadyRunning) != std::string::npos && deadline.has_time_left()
                : ++silent_starts < kSilentStarts;
    if (again) continue;
    throw DaemonUnavailable(
        printable(concat("no daemon could be started: ", message.value_or("stokerd left without a word"))));
  }
}

std::optional<common::Received> Connection::await(Deadline& deadline) {
  try {
    do {
      if (auto received = channel_.receive(kSlice); received || channel_.ended()) return received;
    } while (deadline.has_time_left());
  } catch (const proto::BadMessage& error) {
    throw unavailable(
        concat("cannot be used: ", error.what(), ". Stop it, or set STOKER_SOCKET to another path."));
  }
  throw unavailable("does not answer: is it stopped?");
}

DaemonUnavailable Connection::unavailable(const std::string& what) const {
  return DaemonUnavailable{printable(concat("the daemon (pid ", daemon_pid_, ") at ", path_, " ", what))};
}

}  // namespace stoker::client
