#include <deque>
#include <numeric>

#include "common/ring/consumer.hpp"
#include "proto/text.hpp"
#include "tests/common/ring/worker_threads.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

using common::Ring;
using common::RingWorker;
using common::SlotId;

constexpr proto::RingShape kShape{.capacity = 6, .workers = 3, .runs = 4, .message_bytes = 1024};
constexpr std::uint32_t kMostRows = 11;
constexpr int kBatches = 2000;

/// A ring with worker threads, and a consumer that checks every row and message that they publish.
class CheckedRing {
 public:
  CheckedRing(double death_rate, std::uint64_t seed, bool divides_tickets = false)
      : draws_(seed), workers_(ring_, rows_, death_rate, seed, divides_tickets) {
    for (SlotId slot = 0; slot < kShape.capacity; ++slot) free_.push_back(slot);
  }

  /// Posts a ticket for each free slot, and takes the oldest.
  void step(bool in_lanes = false) {
    for (; !free_.empty(); free_.pop_back()) {
      const auto lane = static_cast<std::uint32_t>(draws_.below(kShape.workers));
      post(free_.back(), in_lanes ? lane : proto::kAnyLane);
      pending_.push_back(free_.back());
    }
    take(pending_.front());
    free_.push_back(pending_.front());
    pending_.pop_front();
  }

  /// Withdraws every ticket, and frees each slot as soon as the protocol allows.
  void cancel() {
    for (const SlotId slot : pending_) consumer_.withdraw(slot);
    for (const SlotId slot : std::exchange(pending_, {})) {
      await(slot);
      rows_[slot].clear();
      free_.push_back(slot);
    }
  }

  void fetch(bool abandon) {
    const SlotId slot = ring_.fetch_slot();
    consumer_.withdraw(slot);
    await(slot);
    post(slot, proto::kAnyLane);
    if (!abandon) take(slot);
  }

  bool one_in(std::uint64_t count) { return draws_.below(count) == 0; }
  [[nodiscard]] std::uint64_t deaths() const { return workers_.deaths(); }

 private:
  void post(SlotId slot, std::uint32_t lane) {
    const auto count = static_cast<std::uint32_t>(1 + draws_.below(kMostRows));
    rows_[slot].assign(count, {});
    for (Row& row : rows_[slot]) row.id = ++last_id_;
    consumer_.post(slot, {.rows = count, .lane = lane});
  }

  /// Waits for the slot. A single sleep lasts until the deadline, so that a lost wake-up fails the test.
  void await(SlotId slot) {
    constexpr std::chrono::seconds kDeadline(60);
    const common::Clock::time_point end = common::Clock::now() + kDeadline;
    for (bool settled = false; !settled;) {
      settled = consumer_.wait(slot, kDeadline);
      if (common::Clock::now() >= end) FAIL("nobody woke the consumer for slot " << slot);
    }
  }

  void take(SlotId slot) {
    await(slot);
    std::string messages;
    for (const std::string& message : consumer_.collect(slot)) messages += message;
    const std::uint32_t lane = ring_.slot(slot).ticket.lane;
    std::string expected;
    for (const Row& row : rows_[slot]) {
      REQUIRE(row.value == value_of(row.id));
      REQUIRE(row.fills == 1);
      if (lane != proto::kAnyLane) REQUIRE(row.worker == lane);
      if (has_message(row.id)) expected += proto::concat(row.id, "\n");
    }
    REQUIRE(messages == expected);
  }

  Ring ring_ = Ring::create(kShape, 0);
  common::RingConsumer consumer_{ring_};
  std::vector<std::vector<Row>> rows_{kShape.capacity + 1};
  std::vector<SlotId> free_;
  std::deque<SlotId> pending_;
  std::uint64_t last_id_ = 0;
  common::Draws draws_;
  WorkerThreads workers_;
};

}  // namespace

TEST_CASE("threads on a ring fill each row once, and its messages come in order") {
  CheckedRing ring(0, random_seed());
  for (int batch = 0; batch < kBatches; ++batch) ring.step();
}

TEST_CASE("the rows of a worker that died are filled again") {
  CheckedRing ring(0.05, random_seed());
  for (int batch = 0; batch < kBatches; ++batch) ring.step();
  CHECK(ring.deaths() > 0);
}

TEST_CASE("a lane's tickets go to its worker alone, or to that worker's replacement") {
  CheckedRing ring(GENERATE(0.0, 0.05), random_seed());
  for (int batch = 0; batch < kBatches; ++batch) ring.step(true);
}

TEST_CASE("no worker touches a withdrawn slot once it has settled") {
  CheckedRing ring(GENERATE(0.0, 0.05), random_seed());
  for (int batch = 0; batch < kBatches; ++batch) {
    ring.step();
    if (ring.one_in(3)) ring.cancel();
  }
}

TEST_CASE("fetches, finished or abandoned, do not disturb the tickets around them") {
  CheckedRing ring(GENERATE(0.0, 0.05), random_seed());
  for (int batch = 0; batch < kBatches; ++batch) {
    ring.step(ring.one_in(4));
    if (ring.one_in(2)) ring.fetch(ring.one_in(2));
    if (ring.one_in(10)) ring.cancel();
  }
}

TEST_CASE("a ticket that workers divide or take over has each row filled once, after its layout") {
  CheckedRing ring(GENERATE(0.0, 0.05), random_seed(), true);
  for (int batch = 0; batch < kBatches; ++batch) {
    ring.step();
    if (ring.one_in(4)) ring.fetch(ring.one_in(2));
    if (ring.one_in(10)) ring.cancel();
  }
}

TEST_CASE("a ticket's later runs wait for its division, and a failed first run closes them") {
  const Ring ring = Ring::create(kShape, 0);
  common::RingConsumer consumer(ring);
  RingWorker first(ring, 0, true);
  RingWorker second(ring, 1, true);
  consumer.post(2, {.rows = 8});
  const common::Claim claim = first.try_claim().value();
  REQUIRE_FALSE(second.try_claim());
  const bool divided = GENERATE(false, true);
  if (divided) first.divide(claim);
  first.publish(claim);
  CHECK(ring.settled(2) == !divided);
  CHECK(second.try_claim().has_value() == divided);
}

TEST_CASE("each hint goes to one worker, in order, and those that do not fit are dropped") {
  const Ring ring = Ring::create(kShape, 0);
  common::RingConsumer consumer(ring);
  std::array workers{RingWorker(ring, 0), RingWorker(ring, 1)};
  std::vector<std::int64_t> ids(3000);
  std::iota(ids.begin(), ids.end(), 0);
  consumer.hint(ids);
  std::array<std::int64_t, 3> buffer{};
  CHECK(workers[0].take_hints(buffer).empty());
  ring.header().wants_hints = 1;
  for (int round = 0; round < 2; ++round) {
    for (int ticket = 0; ticket < 3; ++ticket) consumer.hint(ids);
    std::size_t taken = 0;
    for (std::size_t turn = 0; turn < 2000; ++turn) {
      for (const std::int64_t id : workers[turn % 2].take_hints(buffer))
        REQUIRE(id == ids[taken++ % ids.size()]);
    }
    CHECK(taken == ring.header().hints.size());
  }
}

TEST_CASE("a dead worker's claim is offered again, unless its ticket was withdrawn") {
  const Ring ring = Ring::create(kShape, 0);
  common::RingConsumer consumer(ring);
  RingWorker survivor(ring, 1);
  consumer.post(2, {.rows = 1});
  REQUIRE(RingWorker(ring, 0).try_claim());
  REQUIRE_FALSE(survivor.try_claim());
  const bool withdrawn = GENERATE(false, true);
  if (withdrawn) consumer.withdraw(2);
  CHECK_FALSE(ring.settled(2));
  ring.free_claims(0);
  CHECK(ring.settled(2) == withdrawn);
  CHECK(survivor.try_claim().has_value() == !withdrawn);
}

}  // namespace stoker::test
