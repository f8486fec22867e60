#include "tests/common/ring/worker_threads.hpp"

namespace stoker::test {

using common::Draws;
using common::WorkerId;

WorkerThreads::WorkerThreads(const common::Ring& ring, std::vector<std::vector<Row>>& rows, double death_rate,
                             std::uint64_t seed, bool divides_tickets)
    : ring_(ring), rows_(rows), death_rate_(death_rate), divides_tickets_(divides_tickets) {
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
  common::RingWorker worker(ring_, id, divides_tickets_);
  while (ring_.header().is_shut_down == 0) {
    std::optional<common::Claim> claim = worker.try_claim();
    if (!claim) {
      worker.wait(std::chrono::hours(1));
      continue;
    }
    if (divides_tickets_ && !prepare(worker, *claim, draws)) {
      worker.publish(*claim);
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
    if (divides_tickets_ && claim->lays_out && claim->is_partial()) worker.divide(*claim);
    worker.publish(*claim, message);
  }
}

bool WorkerThreads::prepare(common::RingWorker& worker, common::Claim& claim, Draws& draws) {
  if (claim.is_partial() && draws.below(8) == 0 && !worker.take_over(claim)) return false;
  // Laying a batch out may move the slot's extent, which loses whatever has been written to any row.
  if (claim.lays_out) {
    for (Row& row : rows_.at(claim.slot)) row = {.id = row.id};
  }
  return true;
}

}  // namespace stoker::test
