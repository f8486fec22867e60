#pragma once

#include <atomic>
#include <cstdint>

#include "common/clock.hpp"

namespace stoker::common {

/// Sleeps while `word` holds `expected`, for at most `limit`. It may return early for no reason.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Seconds limit);

/// Wakes all who sleep on `word`, in any process.
void futex_wake(std::atomic<std::uint32_t>& word);

/// Changes `word` as well, so that one who is about to sleep on it does not.
inline void ring_bell(std::atomic<std::uint32_t>& word) {
  word.fetch_add(1);
  futex_wake(word);
}

}  // namespace stoker::common
