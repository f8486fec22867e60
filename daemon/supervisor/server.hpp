#pragma once

#include <list>
#include <memory>
#include <optional>

#include "daemon/supervisor/event_loop.hpp"
#include "daemon/supervisor/listener.hpp"
#include "daemon/supervisor/oom_evidence.hpp"
#include "daemon/supervisor/queue.hpp"

namespace stoker::daemon {

/// The supervisor's top level. It answers clients, and tells each queue when time passes and when a child
/// dies.
class Server {
 public:
  struct Settings {
    /// The daemon exits after this long with no client.
    std::optional<common::Seconds> idle_exit;
    /// After a signal to stop, the daemon serves the open queues for at most this long, and then kills them.
    std::optional<common::Seconds> stop_timeout;
    /// The cap on the total memory of all rings.
    std::optional<std::uint64_t> max_ring_bytes;
    /// Whether the daemon gives up its socket when it cannot grant a job's limits, so that the job starts
    /// another daemon.
    bool replaceable = false;
  };

  /// Throws if it cannot listen at `socket`.
  Server(const std::filesystem::path& socket, const Settings& settings);

  /// Serves until it is stopped or idle.
  void run();

 private:
  enum class State : std::uint8_t {
    serving,
    draining,  ///< The daemon exits when the open queues have ended, or kills them at the stop timeout.
    stopping,  ///< The daemon has killed the queues, and waits for their processes to end.
  };

  struct Client {
    Client(Server& server, common::Fd socket, int client_pid);

    int pid;
    Peer peer;
    std::shared_ptr<Queue> queue;
    common::ConsumerId consumer = 0;
    bool gone = false;
    /// How long the client has had no queue and sent no request. Once it has gone, this is how long its
    /// queue's processes have taken to end.
    common::Seconds waiting{};
  };

  void listen_at(const std::filesystem::path& socket);
  void accept(common::Fd socket);
  void on_message(Client& client, common::Received& received);
  void open(Client& client, proto::Open request, std::vector<common::Fd> fds);
  /// Loosens the daemon's limits so that a queue can start under the client's. Returns false if the daemon
  /// has given up its socket instead.
  bool grant_limits(Client& client, const proto::Open& request);
  /// Frees the usual socket for another daemon. This daemon listens beside it, and exits when its queues have
  /// ended.
  void give_up_socket();
  void kill_queue(Client& client, const std::string& name);
  void on_signal(int signal);
  void reap_children();
  void tick();
  /// Adds the time since the last call to each worker's current activity.
  void sample_activities();
  /// Drops the clients and queues that have gone, and schedules the timers that are needed.
  void after_event();
  void stop(const std::string& why);
  [[nodiscard]] std::size_t live_queues() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] proto::Status status(const Queue* only) const;

  EventLoop loop_;
  RingBudget budget_;
  std::list<std::shared_ptr<Queue>> queues_;  ///< A queue stays for as long as a client refers to it.
  std::list<Client> clients_;
  // This comes after `clients_` and so is destroyed first. A client that asked for a stop then finds the
  // socket gone when its connection ends.
  std::optional<Listener> listener_;
  std::filesystem::path socket_;
  bool gave_up_socket_ = false;
  Settings settings_;
  State state_ = State::serving;
  common::ObservedTime time_;
  common::Seconds idle_{};
  common::Seconds draining_for_{};
  common::Seconds stopping_for_{};
  bool tick_scheduled_ = false;
  bool sampling_scheduled_ = false;
  common::ObservedTime sampling_time_;
  std::uint64_t samplings_ = 0;
  std::vector<proto::PastError> errors_;
  std::uint64_t queues_opened_ = 0;
  OomEvidence oom_;
};

}  // namespace stoker::daemon
