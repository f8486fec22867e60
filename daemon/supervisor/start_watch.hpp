#pragma once

#include <functional>

#include "common/clock.hpp"
#include "common/processes.hpp"

namespace stoker::daemon {

/// Distinguishes a process that starts slowly from one that is stuck. A process that imports its modules and
/// unpickles its dataset has no heartbeat yet. So it counts as making progress whenever its process group
/// reads, writes or takes more memory.
class StartWatch {
 public:
  /// The time between two measurements of the group. A quick start is over before the first.
  static constexpr common::Seconds kInterval{0.5};

  /// Advances the time, and calls `measure` if a measurement is due.
  void tick(common::Seconds elapsed, const std::function<common::GroupUsage()>& measure);

  /// Returns how long the group has slept since it last made progress or computed.
  [[nodiscard]] common::Seconds blocked() const { return blocked_; }
  /// Returns how long the group has slept in total. This catches a loop that polls a file, whose reads
  /// measure like progress.
  [[nodiscard]] common::Seconds slept() const { return slept_; }
  /// Returns the CPU time that the group has used since it last made progress.
  [[nodiscard]] common::Seconds computed() const { return computed_; }

 private:
  common::GroupUsage at_progress_;
  double cpu_seconds_ = 0;  ///< The group's CPU time at the last measurement.
  common::Seconds since_measurement_{};
  common::Seconds blocked_{};
  common::Seconds slept_{};
  common::Seconds computed_{};
};

}  // namespace stoker::daemon
