#include "common/ring/idle_workers.hpp"

#include <algorithm>
#include <bit>

#include "common/ring/futex.hpp"

namespace stoker::common {
namespace {

using proto::kWorkersPerIdleWord;

std::span<std::atomic<std::uint64_t>> idle_words(const Ring& ring) {
  return std::span(ring.header().idle_workers).first((ring.shape().workers - 1) / kWorkersPerIdleWord + 1);
}

std::uint64_t idle_bit(WorkerId id) { return std::uint64_t{1} << (id % kWorkersPerIdleWord); }

/// Clears the worker's bit, and returns whether it was set. Of several callers, only one finds that it was.
bool clear_idle_bit(const Ring& ring, WorkerId id) {
  std::atomic<std::uint64_t>& word = idle_words(ring)[id / kWorkersPerIdleWord];
  return (word & idle_bit(id)) != 0 && (word.fetch_and(~idle_bit(id)) & idle_bit(id)) != 0;
}

}  // namespace

void sleep_while_idle(const Ring& ring, WorkerId id, std::uint64_t posted, std::uint32_t rescans,
                      Seconds limit) {
  const proto::RingHeader& header = ring.header();
  std::atomic<std::uint32_t>& futex = ring.worker(id).futex;
  const std::uint32_t futex_value = futex;
  idle_words(ring)[id / kWorkersPerIdleWord] |= idle_bit(id);
  if (header.posted == posted && header.rescans == rescans && header.is_shut_down == 0)
    futex_wait(futex, futex_value, limit);
  clear_idle_bit(ring, id);
}

bool has_idle_workers(const Ring& ring) {
  return std::ranges::any_of(idle_words(ring), [](const auto& word) { return word != 0; });
}

bool wake_worker(const Ring& ring, WorkerId id) {
  if (id >= ring.shape().workers || !clear_idle_bit(ring, id)) return false;
  futex_notify(ring.worker(id).futex);
  return true;
}

void wake_one_worker(const Ring& ring) {
  const auto words = idle_words(ring);
  for (std::uint32_t index = 0; index < words.size(); ++index) {
    for (std::uint64_t idle = words[index]; idle != 0; idle &= idle - 1) {
      const WorkerId id = index * kWorkersPerIdleWord + static_cast<WorkerId>(std::countr_zero(idle));
      if (id >= ring.shape().row_workers() || wake_worker(ring, id)) return;
    }
  }
}

void wake_all_workers(const Ring& ring) {
  for (WorkerId id = 0; id < ring.shape().workers; ++id) {
    clear_idle_bit(ring, id);
    futex_notify(ring.worker(id).futex);
  }
}

}  // namespace stoker::common
