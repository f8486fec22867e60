#pragma once

#include <list>
#include <memory>
#include <optional>

#include "daemon/supervisor/event_loop.hpp"
#include "daemon/supervisor/listener.hpp"
#include "daemon/supervisor/oom_evidence.hpp"
#include "daemon/supervisor/queue.hpp"

namespace stoker::daemon {

/// The supervisor: it answers clients, and passes time and the deaths of children to their queues.
class Server {
 public:
  struct Settings {
    /// It leaves after this long with no client.
    std::optional<common::Seconds> idle_exit;
    /// After a signal to stop, it serves the open queues for this long at most, and then kills them.
    std::optional<common::Seconds> stop_timeout;
    /// For the rings of all its queues together.
    std::optional<std::uint64_t> max_ring_bytes;
    /// Whether it gives its socket up to a job whose limits it cannot grant, so that the job starts another.
    bool replaceable = false;
  };

  /// Throws what Listener does.
  Server(const std::filesystem::path& socket, const Settings& settings);

  /// Serves until it is stopped or idle.
  void run();

 private:
  enum class State : std::uint8_t {
    serving,
    draining,  ///< It leaves when the open queues have ended, or kills them at the stop timeout.
    stopping,  ///< It has killed them, and waits for their processes.
  };

  struct Client {
    Client(Server& server, common::Fd socket, int client_pid);

    int pid;
    Peer peer;
    std::shared_ptr<Queue> queue;
    std::uint32_t seat = 0;
    bool gone = false;
    /// Time with no queue and no request; or, once it has gone, time waiting for its processes.
    common::Seconds waiting{};
  };

  void listen_at(const std::filesystem::path& socket);
  void accept(common::Fd socket);
  void hear(Client& client, common::Received& received);
  void open(Client& client, proto::Open request, std::vector<common::Fd> fds);
  /// Makes ready to start a queue under the client's limits. Returns false if it has made way for another
  /// daemon instead.
  bool grant_limits(Client& client, const proto::Open& request);
  /// Moves to a socket beside the usual one, and leaves when its queues have ended.
  void make_way();
  void kill_queue(Client& client, const std::string& name);
  void on_signal(int signal);
  void reap_children();
  void tick();
  /// Charges the time since the last look to each worker's present activity.
  void look_in();
  /// Runs after every event: drops the clients and queues that have gone, and sees that the timers are set.
  void tidy();
  void stop(const std::string& why);
  [[nodiscard]] std::size_t live_queues() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] proto::Status status(const Queue* only) const;

  EventLoop loop_;
  RingBudget budget_;
  std::list<std::shared_ptr<Queue>> queues_;  ///< Each stays for as long as a client has it.
  std::list<Client> clients_;
  // After the clients, so that the socket has gone when one who asked for a stop sees its connection end.
  std::optional<Listener> listener_;
  std::filesystem::path socket_;
  bool made_way_ = false;
  Settings settings_;
  State state_ = State::serving;
  common::ObservedTime time_;
  common::Seconds idle_{};
  common::Seconds draining_for_{};
  common::Seconds stopping_for_{};
  bool tick_due_ = false;
  bool look_due_ = false;
  common::ObservedTime look_time_;
  std::uint64_t looks_ = 0;
  std::vector<proto::PastError> errors_;
  std::uint64_t queues_opened_ = 0;
  OomEvidence oom_;
};

}  // namespace stoker::daemon
