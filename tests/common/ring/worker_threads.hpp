#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/ring/worker.hpp"

namespace stoker::test {

/// A row of a batch. It is plain memory, so ThreadSanitizer reports any access that the protocol does not
/// order.
struct Row {
  std::uint64_t id = 0;      ///< The consumer writes the id, and workers write the other members.
  std::uint64_t value = 0;   ///< A worker must set it to value_of(id).
  std::uint32_t fills = 0;   ///< The number of workers that have published the row.
  std::uint32_t worker = 0;  ///< The last worker that did.
};

constexpr std::uint64_t value_of(std::uint64_t id) { return common::scramble(id); }
/// Returns whether a row adds a line with its id to its run's message.
constexpr bool has_message(std::uint64_t id) { return id % 7 == 0; }

/// Threads that play a ring's workers and its supervisor. All use one mapping, since ThreadSanitizer
/// identifies memory by its address. Workers sleep until they are woken, so a lost wake-up stops the ring.
class WorkerThreads {
 public:
  /// `rows` has a vector for each slot. `death_rate` is the fraction of claims during which the worker dies.
  /// With `divides_tickets`, the workers lay each batch out first, and take some batches over.
  WorkerThreads(const common::Ring& ring, std::vector<std::vector<Row>>& rows, double death_rate,
                std::uint64_t seed, bool divides_tickets);
  WorkerThreads(const WorkerThreads&) = delete;
  WorkerThreads& operator=(const WorkerThreads&) = delete;
  ~WorkerThreads() { ring_.shut_down(); }

  [[nodiscard]] std::uint64_t deaths() const { return deaths_.load(std::memory_order_relaxed); }

 private:
  /// Replaces one worker each time that it dies, until the ring is shut down.
  void supervise(common::WorkerId id, common::Draws draws);
  /// Returns when the worker dies or the ring is shut down.
  void work(common::WorkerId id, common::Draws draws);
  /// Takes some claims over, and lays the batch out if that is this worker's task. Returns false if another
  /// worker fills the claimed rows.
  bool prepare(common::RingWorker& worker, common::Claim& claim, common::Draws& draws);

  const common::Ring& ring_;
  std::vector<std::vector<Row>>& rows_;
  double death_rate_;
  bool divides_tickets_;
  std::atomic<std::uint64_t> deaths_ = 0;
  std::mutex supervisor_;  ///< It serialises the supervisor's work, since the real one has one thread.
  std::vector<std::jthread> threads_;
};

}  // namespace stoker::test
