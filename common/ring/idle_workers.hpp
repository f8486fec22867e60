#pragma once

// Idle workers are woken one at a time, so a batch costs the same however many of them there are. Whoever
// makes a run available wakes one worker that may claim it. That worker wakes the next if it leaves another
// run open.
//
// No wake-up is lost. A worker sets its bit in `idle_workers` and then reads `posted` and `rescans`. A waker
// changes one of those and then reads the bits. All four accesses are sequentially consistent, so at least
// one side sees the other's store. Release and acquire would not be enough, since they let a load pass an
// earlier store.

#include "common/clock.hpp"
#include "common/ring/ring.hpp"

namespace stoker::common {

/// Marks the worker as idle, and then sleeps for at most `limit`, unless the header's counters differ from
/// those that the worker read before it last looked for work.
void sleep_while_idle(const Ring& ring, WorkerId id, std::uint64_t posted, std::uint32_t rescans,
                      Seconds limit);

[[nodiscard]] bool has_idle_workers(const Ring& ring);

/// Wakes this worker if it is idle. Returns whether it was.
bool wake_worker(const Ring& ring, WorkerId id);

/// Wakes the idle worker with the lowest id, other than a stream's reader. So the same few workers do the
/// work of a queue that has more than it needs, and their caches stay warm.
void wake_one_worker(const Ring& ring);

/// Wakes every worker, even one whose waker died between clearing its bit and waking it.
void wake_all_workers(const Ring& ring);

}  // namespace stoker::common
