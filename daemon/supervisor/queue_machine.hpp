#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/clock.hpp"
#include "common/ring/ring.hpp"
#include "daemon/supervisor/start_watch.hpp"
#include "proto/cause.hpp"

namespace stoker::daemon {

/// For a process to die of SIGKILL. One that is stuck in the kernel is reaped whenever it does.
inline constexpr common::Seconds kKillTimeout(5);

/// How a child ended.
struct Exit {
  int pid = 0;
  int signal = 0;  ///< 0 if it exited by itself.
  int code = 0;
  bool out_of_memory = false;  ///< The cgroup counted a kill by the OOM killer.
  std::uint64_t peak_memory = 0;
};

/// All that a QueueMachine does to the world. None of it calls back into the machine.
class QueueEffects {
 public:
  virtual ~QueueEffects() = default;
  virtual void start_worker(common::WorkerId worker) = 0;
  virtual void register_worker(common::WorkerId worker, int pid) = 0;
  virtual common::WorkerSnapshot snapshot_of(common::WorkerId worker) = 0;
  virtual common::GroupUsage usage_of(int pid) = 0;
  /// A Python process dumps its stack when it is asked to, or crashes. A native one has none, and gives
  /// false. In these three, the id after the last worker's is the template's.
  virtual bool ask_for_stack(common::WorkerId worker, int pid) = 0;
  virtual void clear_stack(common::WorkerId worker) = 0;
  virtual std::string stack_of(common::WorkerId worker) = 0;
  virtual void kill_process(int pid) = 0;
  virtual void free_claims(common::WorkerId worker) = 0;
  virtual bool mark_fatal(std::int64_t sample) = 0;
  virtual std::uint64_t consumer_epoch() = 0;
  virtual void seal_ring() = 0;
  virtual void announce_healing(const std::string& text, const proto::Restarts& restarts) = 0;
  virtual void announce_open() = 0;
  virtual void announce_death(const proto::Cause& cause) = 0;
  virtual void warn(const std::string& text) = 0;
};

/// The supervisor's decisions about one queue. It has no clock and touches no process: time and events
/// come in as calls, and decisions go out through QueueEffects.
class QueueMachine {
 public:
  enum class State : std::uint8_t {
    opening,   ///< The template opens the dataset.
    starting,  ///< It forks the workers.
    running,
    killed,  ///< For a cause, which is kept until the consumers have gone.
    closed,
  };

  struct Settings {
    std::uint32_t workers = 0;
    common::Seconds timeout{};
    /// The longest that a process may be silent while it starts. It has a program to load, so this is never
    /// short.
    common::Seconds open_timeout{};
    std::uint64_t seed = 0;
    std::uint32_t restarts = 0;
    bool skip = false;
    proto::Restarts earlier{};  ///< Those of the queue that this one replaces.
    /// Whether the template runs the user's code, which unlike a native source does not report its progress.
    bool python = false;
  };

  QueueMachine(const Settings& settings, int template_pid, QueueEffects& effects);

  void template_progressed() { end_stall(template_id(), template_stall_); }
  void template_opened();
  void worker_started(common::WorkerId worker, int pid);
  /// Returns whether the process was this queue's.
  bool exited(const Exit& exit);
  /// `elapsed` is observed time, so that suspending the supervisor with its job fires no deadline.
  void tick(common::Seconds elapsed);
  /// Only the first cause counts.
  void kill(const proto::Cause& cause);
  void close();

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] std::string_view state_name() const;
  [[nodiscard]] bool live() const { return state_ < State::killed; }
  /// Whether it has ended and all its processes have been reaped.
  [[nodiscard]] bool finished() const;
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return cause_; }
  [[nodiscard]] const proto::Restarts& restarts() const { return restarts_; }
  /// 0 where the worker has no process.
  [[nodiscard]] int pid_of(common::WorkerId worker) const { return workers_.at(worker).pid; }
  /// How long the worker's heartbeat has been `heartbeat`, to within a tick.
  [[nodiscard]] common::Seconds still_for(common::WorkerId worker, std::uint64_t heartbeat) const {
    return workers_.at(worker).heartbeat == heartbeat ? workers_.at(worker).stall.still : common::Seconds();
  }

 private:
  /// What is known about the time since a process last showed a heartbeat or sent a message.
  struct Stall {
    common::Seconds still{};
    StartWatch start{};
    std::optional<common::Seconds> warned_at{};
    std::string warning{};     ///< It waits here until the process has dumped its stack.
    std::string stack{};       ///< The stack as it was last read for the warning.
    bool asked_again = false;  ///< Whether a second stack has been asked for, to go with the error.
  };

  /// How a stall stands against its limits.
  struct Deadline {
    bool overdue = false;     ///< Whether it deserves a warning.
    common::Seconds limit{};  ///< Of the limits that would kill the process, the nearest.
    common::Seconds left{};   ///< The time until that limit.
  };

  struct Worker {
    int pid = 0;
    std::uint64_t heartbeat = 0;
    Stall stall{};
    bool doomed = false;  ///< It was killed for a stall, and the kernel has not confirmed that yet.
  };

  void enter(State state);
  [[nodiscard]] common::WorkerId template_id() const { return settings_.workers; }
  void watch_template(common::Seconds elapsed);
  void watch(common::WorkerId id, common::Seconds elapsed);
  void await_replacement(common::WorkerId id);
  /// For a process that has yet to show a heartbeat. It may sleep for the timeout, or for `least_sleep` if
  /// that is longer.
  Deadline judge_start(int pid, Stall& stall, common::Seconds elapsed, common::Seconds least_sleep);
  [[nodiscard]] Deadline judge_work(const Stall& stall, bool on_sample) const;
  /// Warns of a stall once, and gets the process's stack for the warning and again for the error.
  /// `subject` and `doing` are as in "<subject> has spent 3 s <doing>".
  void report_stall(common::WorkerId id, int pid, Stall& stall, const Deadline& deadline,
                    const std::string& subject, const std::string& doing);
  void send_warning(common::WorkerId id, Stall& stall);
  void end_stall(common::WorkerId id, Stall& stall);
  /// The stack that a stalled process has just dumped, or else the one in its warning.
  std::string latest_stack(common::WorkerId id, const Stall& stall);
  /// Decides about a worker that has died, or has stalled and will be killed. Returns whether it is to be
  /// replaced; if not, the queue has been killed.
  bool forgive(common::WorkerId id, proto::Cause cause);
  void replace(common::WorkerId id);
  /// A cause that reads "worker 2 (pid 4711) <what> on sample ...".
  proto::Cause blame(common::WorkerId id, int pid, proto::Reason reason, const std::string& what);

  Settings settings_;
  QueueEffects& effects_;
  State state_ = State::opening;
  std::optional<proto::Cause> cause_;
  int template_pid_;
  Stall template_stall_;  ///< While it owes an answer.
  std::vector<Worker> workers_;
  proto::Restarts restarts_;
  /// The epoch, step and sample that workers were lost on. Deaths at different visits are not held together.
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::int64_t>> suspects_;
};

}  // namespace stoker::daemon
