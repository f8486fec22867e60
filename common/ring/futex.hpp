#pragma once

#include <atomic>
#include <cstdint>

#include "common/clock.hpp"

namespace stoker::common {

/// Sleeps while `word` holds `expected`, for at most `limit`. It may return early for no reason.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Seconds limit);

/// Wakes every thread that sleeps on `word`, in any process.
void futex_wake(std::atomic<std::uint32_t>& word);

/// Changes `word` and wakes its sleepers. The change keeps a thread that is about to sleep on it from doing
/// so.
inline void futex_notify(std::atomic<std::uint32_t>& word) {
  word.fetch_add(1);
  futex_wake(word);
}

}  // namespace stoker::common
