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
#include "daemon/worker/reaping.hpp"
#include "proto/cause.hpp"

namespace stoker::daemon {

using proto::Exit;

/// How long the workers of a queue that is closed gracefully have to finish their batches.
inline constexpr common::Seconds kGracePeriod(3);

/// The actions that a QueueMachine can take. Queue implements them, and tests record them. No method may call
/// back into the machine.
class QueueEffects {
 public:
  virtual ~QueueEffects() = default;
  virtual void start_worker(common::WorkerId worker) = 0;
  virtual void register_worker(common::WorkerId worker, int pid) = 0;
  virtual common::WorkerProgress progress_of(common::WorkerId worker) = 0;
  virtual common::GroupUsage usage_of(int pid) = 0;
  /// Asks a Python process to dump its stack, as it also does when it crashes. Returns false for a native
  /// process. In this method and the next two, the id after the last worker's stands for the template.
  virtual bool ask_for_stack(common::WorkerId worker, int pid) = 0;
  virtual void clear_stack(common::WorkerId worker) = 0;
  virtual std::string stack_of(common::WorkerId worker) = 0;
  virtual void kill_process(int pid) = 0;
  virtual void free_claims(common::WorkerId worker) = 0;
  virtual bool mark_fatal(std::int64_t sample) = 0;
  virtual std::uint64_t consumer_epoch() = 0;
  virtual void shut_down_ring() = 0;
  virtual void announce_healing(const std::string& text, const proto::Restarts& restarts) = 0;
  virtual void announce_open() = 0;
  virtual void announce_death(const proto::Cause& cause) = 0;
  virtual void warn(const std::string& text) = 0;
};

/// Makes the supervisor's decisions about one queue. It has no clock and touches no process: time and events
/// come in as calls, and decisions go out through QueueEffects.
class QueueMachine {
 public:
  enum class State : std::uint8_t {
    opening,   ///< The template opens the dataset.
    starting,  ///< The template forks the workers.
    running,
    killed,  ///< A fault has ended the queue. Its cause is kept until the consumers have gone.
    closed,
  };

  struct Settings {
    std::uint32_t workers = 0;
    common::Seconds timeout{};
    /// The longest that a process may be silent while it starts. It is never short, since loading a program
    /// takes time.
    common::Seconds open_timeout{};
    std::uint64_t seed = 0;
    std::uint32_t restarts = 0;
    bool skip = false;
    proto::Restarts earlier{};  ///< The restarts of the queue that this one replaces.
    /// Whether the template runs the user's code, which unlike a native source does not report its progress.
    bool python = false;
  };

  QueueMachine(const Settings& settings, int template_pid, QueueEffects& effects);

  /// Names a template that the supervisor has not started itself.
  void template_started(int pid) { template_pid_ = pid; }
  void template_progressed() { end_stall(template_id(), template_stall_); }
  /// `readers` is the number of workers that the template needs besides those of the settings.
  void template_opened(std::uint32_t readers = 0);
  void worker_started(common::WorkerId worker, int pid);
  /// Handles the end of a child process. Returns whether the process belonged to this queue.
  bool exited(const Exit& exit);
  /// Advances the deadlines. `elapsed` comes from ObservedTime, so no deadline expires while the job is
  /// suspended.
  void tick(common::Seconds elapsed);
  /// Kills the queue. If it has ended already, the first cause stays.
  void kill(const proto::Cause& cause);
  /// Ends the queue. With `gracefully`, its workers are killed only if they outlast kGracePeriod.
  void close(bool gracefully = false);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] std::string_view state_name() const;
  [[nodiscard]] bool live() const { return state_ < State::killed; }
  /// Returns whether the queue has ended and all its processes have been reaped.
  [[nodiscard]] bool finished() const;
  [[nodiscard]] const std::optional<proto::Cause>& cause() const { return cause_; }
  [[nodiscard]] const proto::Restarts& restarts() const { return restarts_; }
  /// Returns 0 if the worker has no process at present.
  [[nodiscard]] int pid_of(common::WorkerId worker) const { return workers_.at(worker).pid; }
  /// Returns how long the worker's heartbeat has had this value, to within a tick.
  [[nodiscard]] common::Seconds stalled_for(common::WorkerId worker, std::uint64_t heartbeat) const {
    return workers_.at(worker).heartbeat == heartbeat ? workers_.at(worker).stall.duration
                                                      : common::Seconds();
  }

 private:
  /// Tracks the time since a process last showed a heartbeat or sent a message.
  struct Stall {
    common::Seconds duration{};
    StartWatch start{};
    std::optional<common::Seconds> warned_at{};
    std::string warning{};     ///< A warning that is held back until the process has dumped its stack.
    std::string stack{};       ///< The stack as it was last read for the warning.
    bool asked_again = false;  ///< Whether a second stack has been asked for, to go with the error.
  };

  /// Compares a stall with its limits.
  struct Deadline {
    bool overdue = false;     ///< Whether the stall is long enough for a warning.
    common::Seconds limit{};  ///< The nearest of the limits at which the process is killed.
    common::Seconds left{};   ///< The time until that limit.
  };

  struct Worker {
    int pid = 0;
    std::uint64_t heartbeat = 0;
    Stall stall{};
    bool being_killed = false;  ///< Whether it was sent SIGKILL for a stall and has not died yet.
  };

  void enter(State state);
  void kill_processes();
  [[nodiscard]] bool has_workers() const;
  [[nodiscard]] common::WorkerId template_id() const {
    return static_cast<common::WorkerId>(workers_.size());
  }
  void watch_template(common::Seconds elapsed);
  void watch(common::WorkerId id, common::Seconds elapsed);
  void await_replacement(common::WorkerId id);
  /// Returns the deadline of a process that has not shown a heartbeat yet. Such a process may sleep for the
  /// timeout, or for `least_sleep` if that is longer.
  Deadline start_deadline(int pid, Stall& stall, common::Seconds elapsed, common::Seconds least_sleep);
  [[nodiscard]] Deadline work_deadline(const Stall& stall, bool on_sample) const;
  /// Warns of a stall once, and gets the process's stack for the warning and again for the error.
  /// `subject` and `doing` are as in "<subject> has spent 3 s <doing>".
  void report_stall(common::WorkerId id, int pid, Stall& stall, const Deadline& deadline,
                    const std::string& subject, const std::string& doing);
  void send_warning(common::WorkerId id, Stall& stall);
  void end_stall(common::WorkerId id, Stall& stall);
  /// Returns the stack that a stalled process has just dumped, or else the one in its warning.
  std::string latest_stack(common::WorkerId id, const Stall& stall);
  /// Decides what to do about a worker that has died, or has stalled and will be killed. Returns true if it
  /// is to be replaced. Otherwise it kills the queue.
  bool decide_replacement(common::WorkerId id, proto::Cause cause);
  void replace(common::WorkerId id);
  /// Returns a cause that reads "worker 2 (pid 4711) <what> on sample ...".
  proto::Cause worker_cause(common::WorkerId id, int pid, proto::Reason reason, const std::string& what);

  Settings settings_;
  QueueEffects& effects_;
  State state_ = State::opening;
  std::optional<proto::Cause> cause_;
  int template_pid_;
  Stall template_stall_;  ///< It is tracked only while the supervisor waits for the template.
  std::vector<Worker> workers_;
  std::optional<common::Seconds> grace_left_;  ///< It is set while the workers of a closed queue may finish.
  proto::Restarts restarts_;
  /// The epoch, step and sample at which each worker was lost. A sample counts as bad only if two workers are
  /// lost on it in the same step.
  std::set<std::tuple<std::uint64_t, std::uint64_t, std::int64_t>> suspects_;
};

}  // namespace stoker::daemon
