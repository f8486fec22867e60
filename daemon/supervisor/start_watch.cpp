#include "daemon/supervisor/start_watch.hpp"

namespace stoker::daemon {
namespace {

/// The fewest page faults that count as progress. Dumping a stack causes a few, which must not count.
constexpr std::uint64_t kFaultsOfProgress = 64;
/// The fraction of a CPU from which a group counts as computing. A loop that polls for something uses less.
constexpr double kMinComputingFraction = 0.05;

}  // namespace

void StartWatch::tick(common::Seconds elapsed, const std::function<common::GroupUsage()>& measure) {
  since_measurement_ += elapsed;
  if (since_measurement_ < kInterval) return;
  const common::Seconds span = std::exchange(since_measurement_, {});
  const common::GroupUsage now = measure();
  const common::Seconds used(now.cpu_seconds - std::exchange(cpu_seconds_, now.cpu_seconds));
  const bool computing = used >= span * kMinComputingFraction;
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
