#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/ring/worker.hpp"

namespace stoker::test {

/// A row of a batch, in plain memory: ThreadSanitizer reports any access that the protocol does not order.
struct Row {
  std::uint64_t id = 0;      ///< The consumer writes it, and workers write the rest.
  std::uint64_t value = 0;   ///< Must become value_of(id).
  std::uint32_t fills = 0;   ///< How many workers have published it.
  std::uint32_t worker = 0;  ///< The last of them.
};

constexpr std::uint64_t value_of(std::uint64_t id) { return common::scramble(id); }
/// Whether a row adds a line with its id to its run's note.
constexpr bool is_noted(std::uint64_t id) { return id % 7 == 0; }

/// Threads that stand in for a ring's workers and supervisor. All use one mapping, since ThreadSanitizer
/// knows memory by its address. Workers sleep until they are woken, so a lost wake-up stops the ring.
class Crew {
 public:
  /// `rows` has a vector for each slot. A worker dies during about this fraction of its claims.
  Crew(const common::Ring& ring, std::vector<std::vector<Row>>& rows, double mortality, std::uint64_t seed);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { ring_.shut_down(); }

  [[nodiscard]] std::uint64_t deaths() const { return deaths_.load(std::memory_order_relaxed); }

 private:
  /// Replaces one worker each time that it dies, until the ring is sealed.
  void supervise(common::WorkerId id, common::Draws draws);
  /// Returns when the worker dies, or the ring is sealed.
  void work(common::WorkerId id, common::Draws draws);

  const common::Ring& ring_;
  std::vector<std::vector<Row>>& rows_;
  double mortality_;
  std::atomic<std::uint64_t> deaths_ = 0;
  std::mutex supervisor_;  ///< The real one has one thread.
  std::vector<std::jthread> threads_;
};

}  // namespace stoker::test
