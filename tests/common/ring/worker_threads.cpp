#include "tests/common/ring/worker_threads.hpp"

namespace stoker::test {

using common::Draws;
using common::WorkerId;

WorkerThreads::WorkerThreads(const common::Ring& ring, std::vector<std::vector<Row>>& rows, double death_rate,
                             std::uint64_t seed)
    : ring_(ring), rows_(rows), death_rate_(death_rate) {
  for (WorkerId id = 0; id < ring.shape().workers; ++id)
    threads_.emplace_back(&WorkerThreads::supervise, this, id, Draws(common::derive(seed, id)));
}

void WorkerThreads::supervise(WorkerId id, Draws draws) {
  for (;;) {
    // The join plays the part of the kernel confirming the worker's death.
    std::thread(&WorkerThreads::work, this, id, Draws(draws.bits())).join();
    if (ring_.header().is_shut_down != 0) return;
    const std::lock_guard lock(supervisor_);
    deaths_.fetch_add(1, std::memory_order_relaxed);
    ring_.free_claims(id);
  }
}

void WorkerThreads::work(WorkerId id, Draws draws) {
  common::RingWorker worker(ring_, id);
  while (ring_.header().is_shut_down == 0) {
    const std::optional<common::Claim> claim = worker.try_claim();
    if (!claim) {
      worker.wait(std::chrono::hours(1));
      continue;
    }
    const bool dies = draws.uniform() < death_rate_;
    // The consumer and the other workers get a turn while the claim is held, even on one CPU.
    if (draws.below(4) == 0) std::this_thread::yield();
    std::string message;
    for (Row& row : std::span(rows_.at(claim->slot)).subspan(claim->begin, claim->end - claim->begin)) {
      worker.begin_sample(static_cast<std::int64_t>(row.id), "sample");
      row.value = ~value_of(row.id);
      if (dies) return;
      row = {row.id, value_of(row.id), row.fills + 1, id};
      if (has_message(row.id)) message += std::to_string(row.id) + "\n";
    }
    worker.publish(*claim, message);
  }
}

}  // namespace stoker::test
