#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "client/src/queue/lease.hpp"
#include "common/fd.hpp"
#include "common/processes.hpp"
#include "proto/messages.hpp"

namespace stoker::client {

/// Owns a *snapshot*: a child process that is a copy of this one, and starts a queue's template when the
/// supervisor asks it to. daemon/worker/snapshot.hpp has the child's side.
class Snapshot {
 public:
  /// Calls a function that forks, with whatever the interpreter needs around it, and returns its result.
  using AroundFork = std::function<int(const std::function<int()>&)>;

  /// Forks. The child lets go of what belongs to this process's other queues, except `kept_fd` and the
  /// batches that are held. With every signal blocked, it then calls `run` with its socket and this process's
  /// pid, and exits with the result. Throws std::system_error.
  Snapshot(const AroundFork& around_fork, int kept_fd, const std::function<int(int, int)>& run);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  /// Waits for the child, which ends with its queue, and kills it if it takes too long.
  ~Snapshot();

  /// Kills the snapshot or its template if that is deadlocked, and returns whether it was. Call it now and
  /// then while the queue opens.
  bool kill_if_deadlocked();

  [[nodiscard]] bool has_died() const;
  [[nodiscard]] const proto::SnapshotIds& ids() const { return ids_; }
  [[nodiscard]] int socket() const { return socket_.get(); }

 private:
  proto::SnapshotIds ids_;
  common::Fd socket_;
  std::map<int, common::DeadlockWatch> watches_;
  std::vector<std::shared_ptr<SlotReaders>> inherited_batches_;
};

}  // namespace stoker::client
