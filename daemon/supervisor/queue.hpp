#pragma once

#include <optional>

#include "daemon/supervisor/consumers.hpp"
#include "daemon/supervisor/meter.hpp"
#include "daemon/supervisor/peer.hpp"
#include "daemon/supervisor/process.hpp"
#include "daemon/supervisor/queue_machine.hpp"
#include "daemon/supervisor/ring_budget.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// One queue. It carries out its QueueMachine's decisions on real processes, a real ring and its
/// consumers' sockets.
class Queue final : private QueueEffects {
 public:
  /// Starts the template. `fds` came with `open`, and it may take some. Throws if the request cannot be met.
  Queue(EventLoop& loop, std::uint64_t id, RingBudget& budget, proto::Open open, std::span<common::Fd> fds);

  /// Returns the new consumer's seat. `peer` must last until it leaves.
  std::uint32_t join(Peer& peer, int pid, common::Fd life, std::optional<double> share_timeout);
  /// The queue closes with its last consumer.
  void leave(std::uint32_t seat);
  /// For a cause that a consumer found. Any others go on, until they find it for themselves.
  void fail(std::uint32_t seat, const proto::Cause& cause);
  void kill(const proto::Cause& cause) { machine_.kill(cause); }

  /// Returns whether the process was this queue's.
  bool exited(const Exit& exit);
  void tick(common::Seconds elapsed);
  /// Charges `span` to what each worker is doing now.
  void look_in(common::Seconds span);

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const std::optional<proto::Share>& share() const { return share_; }
  /// Whether a loader that shares it can still get every batch.
  [[nodiscard]] bool takes_members() const;
  /// A child that the client forked may hold its socket open, but cannot hold its lock.
  [[nodiscard]] bool alive(std::uint32_t seat) const { return is_locked(consumers_[seat].life.get()); }
  [[nodiscard]] const QueueMachine& machine() const { return machine_; }
  [[nodiscard]] proto::QueueStatus status() const;
  /// Why it was killed or refused.
  [[nodiscard]] const std::optional<proto::PastError>& error() const { return error_; }

 private:
  void hear_template(common::Received& received);
  void take_ring(proto::Opened opened, common::Fd segment);
  void refuse(const proto::Refused& refused);
  void adopt(const proto::WorkerStarted& started);
  void hand_ring_to(std::uint32_t seat);
  void record_error(const std::string& text);
  void read_seats();

  void start_worker(common::WorkerId worker) override;
  common::GroupUsage usage_of(int pid) override { return common::group_usage(pid); }
  bool ask_for_stack(common::WorkerId worker, int pid) override;
  void clear_stack(common::WorkerId worker) override;
  std::string stack_of(common::WorkerId worker) override;
  void register_worker(common::WorkerId worker, int pid) override {
    ring_.value().register_worker(worker, pid);
  }
  common::WorkerSnapshot snapshot_of(common::WorkerId worker) override {
    return ring_.value().snapshot_of(worker);
  }
  void kill_process(int pid) override { kill_group(pid); }
  void free_claims(common::WorkerId worker) override { ring_.value().free_claims(worker); }
  bool mark_fatal(std::int64_t sample) override { return ring_.value().mark_fatal(sample); }
  std::uint64_t consumer_epoch() override { return ring_.value().header().epoch; }
  void seal_ring() override;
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
  std::vector<common::Fd> stack_files_;  ///< One for each Python worker, and then the template's.
  Spawned spawned_;
  common::Fd modules_;  ///< Of a shared Python queue, for members that go on with a queue of their own.
  Consumers consumers_;
  Peer template_;
  QueueMachine machine_;
  std::string progress_;
  std::optional<proto::PastError> error_;
  std::optional<proto::Opened> opened_;
  std::optional<common::Ring> ring_;
  Meter meter_;
  /// Children that ended while a worker's pid was still on its way from the template.
  std::vector<Exit> early_exits_;
  std::uint32_t workers_awaited_ = 0;
};

}  // namespace stoker::daemon
