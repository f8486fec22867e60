#pragma once

#include <optional>

#include "daemon/supervisor/consumers.hpp"
#include "daemon/supervisor/meter.hpp"
#include "daemon/supervisor/oom_evidence.hpp"
#include "daemon/supervisor/peer.hpp"
#include "daemon/supervisor/process.hpp"
#include "daemon/supervisor/queue_machine.hpp"
#include "daemon/supervisor/ring_budget.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// The supervisor's side of one queue. It carries out its QueueMachine's decisions on the real processes, the
/// ring and the consumers' sockets.
class Queue final : private QueueEffects {
 public:
  /// Starts the template. `fds` are the descriptors that came with `open`, and some may be moved from. Throws
  /// if the request cannot be met.
  Queue(EventLoop& loop, std::uint64_t id, RingBudget& budget, OomEvidence& oom, proto::Open open,
        std::span<common::Fd> fds);

  /// Adds a consumer and returns its id. `peer` must stay valid until the consumer leaves.
  common::ConsumerId join(Peer& peer, int pid, common::Fd liveness_lock, std::optional<double> share_timeout);
  /// Removes a consumer. The queue closes when its last consumer leaves.
  void leave(common::ConsumerId consumer);
  /// Handles a fault that a consumer has found. If the queue has other consumers, they go on until they reach
  /// the fault themselves.
  void fail(common::ConsumerId consumer, const proto::Cause& cause);
  void kill(const proto::Cause& cause) { machine_.kill(cause); }
  /// Passes the request on to the template. A queue that has been killed does not answer, since its consumers
  /// have been told the cause.
  void ask_names(common::ConsumerId consumer, proto::AskNames request);

  /// Handles the end of a child process. Returns whether the process belonged to this queue.
  bool exited(const Exit& exit);
  /// Handles the end of a forked template that has not reported it. No signal tells of such an end, so call
  /// this after every event.
  void check_forked_template();
  void tick(common::Seconds elapsed);
  /// Adds `span` to the time of each worker's current activity.
  void sample_activities(common::Seconds span);

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const std::optional<proto::Share>& share() const { return share_; }
  /// Returns whether a loader that joined now would still get every batch.
  [[nodiscard]] bool takes_members() const;
  /// Returns whether the client's process lives. This checks its lock, because a child that the client forked
  /// may keep its socket open but does not inherit the lock.
  [[nodiscard]] bool alive(common::ConsumerId consumer) const {
    return is_locked(consumers_[consumer].liveness_lock.get());
  }
  [[nodiscard]] const QueueMachine& machine() const { return machine_; }
  [[nodiscard]] proto::QueueStatus status() const;
  /// Returns why the queue was killed or refused, if it was.
  [[nodiscard]] const std::optional<proto::PastError>& error() const { return error_; }

 private:
  void on_template_message(common::Received& received);
  void on_opened(proto::Opened opened, common::Fd segment);
  void refuse(const proto::Refused& refused);
  void on_worker_started(const proto::WorkerStarted& started);
  /// Handles the messages that only a forked template sends. Returns false for any other.
  bool on_forked_template_message(const proto::Message& message);
  void on_forked_exit(Exit exit);
  void kill_after_template_fault();
  void send_ring_to(common::ConsumerId consumer);
  void record_error(const std::string& text);
  void read_consumer_counters();

  void start_worker(common::WorkerId worker) override;
  common::GroupUsage usage_of(int pid) override { return common::group_usage(pid); }
  bool ask_for_stack(common::WorkerId worker, int pid) override;
  void clear_stack(common::WorkerId worker) override;
  std::string stack_of(common::WorkerId worker) override;
  void register_worker(common::WorkerId worker, int pid) override {
    ring_.value().register_worker(worker, pid);
  }
  common::WorkerProgress progress_of(common::WorkerId worker) override {
    return ring_.value().progress_of(worker);
  }
  void kill_process(int pid) override;
  void free_claims(common::WorkerId worker) override { ring_.value().free_claims(worker); }
  bool mark_fatal(std::int64_t sample) override { return ring_.value().mark_fatal(sample); }
  std::uint64_t consumer_epoch() override { return ring_.value().header().epoch; }
  void shut_down_ring() override;
  void announce_healing(const std::string& text, const proto::Restarts& restarts) override;
  void announce_open() override;
  void announce_death(const proto::Cause& cause) override;
  void warn(const std::string& text) override;

  std::uint64_t id_;
  proto::Spec spec_;
  std::string source_;
  std::optional<proto::Share> share_;
  std::size_t cpus_;
  RingBudget::Account account_;
  OomEvidence& oom_;
  bool closes_gracefully_;
  /// Whether the template is a copy of the client, and has not ended. It is the parent of the workers.
  bool has_forked_template_;
  /// How long ago a forked template was told to end its workers and itself.
  std::optional<common::Seconds> ending_for_;
  std::vector<common::Fd> stack_files_;  ///< Each Python worker has one, and the last is the template's.
  Spawned spawned_;
  /// A shared Python queue's record of its imports. A member needs it to continue with a queue of its own.
  common::Fd modules_;
  Consumers consumers_;
  Peer template_;
  QueueMachine machine_;
  std::string progress_;
  std::optional<proto::PastError> error_;
  std::optional<proto::Opened> opened_;
  std::optional<common::Ring> ring_;
  Meter meter_;
  /// The children that ended while the template had yet to report some worker's pid.
  std::vector<Exit> early_exits_;
  std::uint32_t workers_awaited_ = 0;
};

}  // namespace stoker::daemon
