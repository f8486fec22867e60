#include "daemon/supervisor/start_watch.hpp"

namespace stoker::daemon {
namespace {

/// Dumping a stack takes a few page faults, which must not pass for progress.
constexpr std::uint64_t kFaultsOfProgress = 64;
/// A loop that polls for something uses less of a CPU than this.
constexpr double kShareOfComputing = 0.05;

}  // namespace

void StartWatch::tick(common::Seconds elapsed, const std::function<common::GroupUsage()>& look) {
  since_look_ += elapsed;
  if (since_look_ < kInterval) return;
  const common::Seconds span = std::exchange(since_look_, {});
  const common::GroupUsage now = look();
  const common::Seconds used(now.cpu_seconds - std::exchange(cpu_seconds_, now.cpu_seconds));
  const bool computing = used >= span * kShareOfComputing;
  if (!computing && !now.busy) slept_ += span;
  // The sums fall when a process of the group ends, which is progress too: the difference then wraps around.
  if (now.bytes != at_progress_.bytes || now.page_faults - at_progress_.page_faults >= kFaultsOfProgress) {
    at_progress_ = now;
    blocked_ = computed_ = {};
    return;
  }
  computed_ += used;
  if (computing) {
    blocked_ = {};
  } else if (!now.busy) {
    blocked_ += span;
  }
}

}  // namespace stoker::daemon
