#pragma once

#include "common/clock.hpp"
#include "common/resources.hpp"

namespace stoker::daemon {

/// Decides whether a SIGKILL came from the OOM killer, by watching the cgroup's count of OOM kills.
class OomEvidence {
 public:
  explicit OomEvidence(common::Resources resources = common::Resources())
      : resources_(std::move(resources)), explained_(resources_.oom_kills()), last_count_(explained_) {}

  /// Returns whether the cgroup has recently counted a kill that is not yet matched to a death. If so, that
  /// kill is matched to the caller's.
  bool take_kill() {
    if (resources_.oom_kills() <= explained_) return false;
    ++explained_;
    return true;
  }

  /// Forgets unmatched kills, which hit other processes in the cgroup. It waits some seconds first, because a
  /// large process takes a while to die.
  void tick(common::Seconds elapsed) {
    constexpr common::Seconds kForgetAfter(5);
    age_ += elapsed;
    if (age_ < kForgetAfter) return;
    age_ = {};
    explained_ = std::max(explained_, std::exchange(last_count_, resources_.oom_kills()));
  }

 private:
  common::Resources resources_;
  std::uint64_t explained_;
  std::uint64_t last_count_;
  common::Seconds age_{};
};

}  // namespace stoker::daemon
