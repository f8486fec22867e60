#pragma once

#include <functional>
#include <map>

#include "common/fd.hpp"
#include "common/processes.hpp"
#include "common/ring/ring.hpp"
#include "proto/messages.hpp"

namespace stoker::daemon {

/// A forked worker exits with this code if a library has refused to work after the fork. It first writes the
/// library's message into its stack file.
inline constexpr int kForkRefusedCode = 113;

/// The workers of a forked template. The supervisor is not their ancestor, so it can neither reap them nor
/// see what they wait for. The template does both, and reports to the supervisor.
class ChildWorkers {
 public:
  using Report = std::function<void(const proto::Message&)>;

  explicit ChildWorkers(Report report);
  ChildWorkers(const ChildWorkers&) = delete;
  ChildWorkers& operator=(const ChildWorkers&) = delete;
  /// Kills and reaps the workers and all that they have started, and then reports the template's own end.
  ~ChildWorkers();

  /// Forks a worker, which dies with the template. Returns 0 in the worker, and its pid in the template.
  int fork(common::WorkerId id);
  /// Reports the workers' exits and deadlocks until `fd` is readable.
  void watch_until_readable(int fd);

 private:
  struct Worker {
    common::WorkerId id = 0;
    common::DeadlockWatch watch{};
    bool deadlocked = false;  ///< Whether a deadlock has been found, and its stack asked for.
  };

  void reap_all();
  void look_for_deadlocks();
  void report_fork_fault(int pid, const std::string& what) const;

  Report report_;
  common::Fd child_signals_;
  std::map<int, Worker> workers_;  ///< The workers that have not been reaped, by pid.
};

}  // namespace stoker::daemon
