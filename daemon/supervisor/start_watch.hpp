#pragma once

#include <functional>

#include "common/clock.hpp"
#include "common/processes.hpp"

namespace stoker::daemon {

/// Tells a slow start from one that is stuck. A process that imports its modules and unpickles its dataset
/// has no heartbeat yet, so it makes progress when its group reads, writes or takes memory.
class StartWatch {
 public:
  /// The time between two looks at the group. A quick start needs none.
  static constexpr common::Seconds kInterval{0.5};

  /// Calls `look` when one is due.
  void tick(common::Seconds elapsed, const std::function<common::GroupUsage()>& look);

  /// How long the group has slept since it last made progress or computed.
  [[nodiscard]] common::Seconds blocked() const { return blocked_; }
  /// How long the group has slept in all. A loop that polls a file reads, and so seems to make progress.
  [[nodiscard]] common::Seconds slept() const { return slept_; }
  /// The CPU time that the group has used since it last made progress.
  [[nodiscard]] common::Seconds computed() const { return computed_; }

 private:
  common::GroupUsage at_progress_;
  double cpu_seconds_ = 0;  ///< At the last look.
  common::Seconds since_look_{};
  common::Seconds blocked_{};
  common::Seconds slept_{};
  common::Seconds computed_{};
};

}  // namespace stoker::daemon
