#include "client/src/order/plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "common/random.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::client {
namespace {

using Ids = std::vector<std::int64_t>;
using proto::LastBatch;

Ids epoch_order(std::uint64_t count, std::uint64_t seed, std::uint64_t epoch, std::uint64_t block = 1) {
  proto::Spec spec;
  spec.batch_size = static_cast<std::uint32_t>(count);
  spec.shuffle = true;
  spec.seed = seed;
  spec.shuffle_block = block;
  return Plan(spec, count).request({.epoch = epoch}).ids;
}

}  // namespace

TEST_CASE("a shuffle has every sample once") {
  const std::uint64_t seed = test::random_seed();
  for (const std::uint64_t count : {1, 2, 3, 255, 256, 257, 1000, 65537}) {
    Ids ids = epoch_order(count, seed, 0);
    Ids expected(count);
    std::iota(expected.begin(), expected.end(), 0);
    std::sort(ids.begin(), ids.end());
    CHECK(ids == expected);
  }
}

TEST_CASE("every order of a small dataset is equally likely") {
  std::map<Ids, int> seen;
  for (std::uint64_t epoch = 0; epoch < 24000; ++epoch) ++seen[epoch_order(4, 0, epoch)];
  double chi_square = 0;
  for (const auto& [order, times] : seen) chi_square += (times - 1000.0) * (times - 1000.0) / 1000;
  CHECK(seen.size() == 24);
  CHECK(chi_square < 49.7);  // The 99.9th percentile, at 23 degrees of freedom.
}

TEST_CASE("neighbours in a shuffle are unrelated") {
  const Ids ids = epoch_order(100000, 0, 0);
  std::array<std::array<double, 10>, 10> pairs{};
  for (std::size_t i = 0; i < ids.size(); i += 2) ++pairs.at(ids[i] / 10000).at(ids[i + 1] / 10000);
  double chi_square = 0;
  for (const auto& row : pairs) {
    for (const double times : row) chi_square += (times - 500) * (times - 500) / 500;
  }
  CHECK(chi_square < 137.2);  // The 99.9th percentile, at 90 degrees of freedom.
}

TEST_CASE("shuffle_block keeps runs of neighbours whole, and moves them") {
  common::Draws draws(test::random_seed());
  for (int trial = 0; trial < 200; ++trial) {
    const std::uint64_t count = 1 + draws.below(300);
    const auto block = static_cast<std::int64_t>(1 + draws.below(20));
    Ids ids = epoch_order(count, draws.below(1000), 0, block);
    CAPTURE(count, block, ids);
    for (std::size_t i = 0; i < ids.size(); ++i)
      REQUIRE((ids[i] % block == 0 || (i > 0 && ids[i] == ids[i - 1] + 1)));
    if (static_cast<std::int64_t>(count) > 20 * block) REQUIRE_FALSE(std::is_sorted(ids.begin(), ids.end()));
    std::sort(ids.begin(), ids.end());
    REQUIRE((std::adjacent_find(ids.begin(), ids.end()) == ids.end() &&
             ids.back() + 1 == static_cast<std::int64_t>(count)));
  }
}

TEST_CASE("the plan agrees with a plain loop in every mode, though each step resumes on other ranks") {
  common::Draws draws(test::random_seed());
  for (int trial = 0; trial < 400; ++trial) {
    const std::uint64_t count = 1 + draws.below(100);
    const auto global = static_cast<std::uint32_t>(12 * (1 + draws.below(4)) / (1 + draws.below(4)));
    proto::Spec spec;
    spec.shuffle = true;
    spec.seed = draws.below(1000);
    spec.shuffle_block = 1 + draws.below(3);
    spec.last_batch = static_cast<LastBatch>(trial % 4);
    CAPTURE(count, global, spec.seed, trial);
    const bool keeps = spec.last_batch == LastBatch::keep || spec.last_batch == LastBatch::pad;
    const auto ranks = [&] {
      std::uint32_t world_size = 0;
      while (world_size == 0 || global % world_size != 0)
        world_size = static_cast<std::uint32_t>(draws.below(7));
      spec.batch_size = global / world_size;
      std::vector<Plan> plans;
      for (spec.shard = {0, world_size}; spec.shard->rank < world_size; ++spec.shard->rank)
        plans.emplace_back(spec, count);
      return plans;
    };
    Cursor cursor;
    Ids waiting;
    for (std::uint64_t epoch = 0; epoch < 5; ++epoch, cursor = ranks().back().next_epoch(cursor)) {
      if (spec.last_batch != LastBatch::rollover) waiting.clear();
      for (const std::int64_t id : epoch_order(count, spec.seed, epoch, spec.shuffle_block))
        waiting.push_back(id);
      const std::uint64_t announced = ranks().back().steps(cursor);
      std::uint64_t step = 0;
      for (; waiting.size() >= (keeps ? 1 : global); ++step) {
        std::vector<Plan> plans = ranks();
        cursor = plans.back().load(proto::Document::parse(plans[0].save(cursor)));
        const std::size_t taken = std::min<std::size_t>(waiting.size(), global);
        Ids joined;
        for (const Plan& plan : plans) {
          REQUIRE_FALSE(plan.ended(cursor));
          REQUIRE(plan.step_at(cursor) == step);
          REQUIRE(plan.position_after(cursor, step + 1) == cursor.position + taken);
          const BatchRequest order = plan.request(cursor);
          const std::uint32_t real = order.ticket.real_rows;
          REQUIRE((order.ticket.step == step && order.ticket.position == cursor.position + joined.size()));
          REQUIRE(real - taken / plans.size() <= 1);
          REQUIRE(order.ids.size() ==
                  (spec.last_batch == LastBatch::pad ? spec.batch_size : std::max(real, 1U)));
          REQUIRE(*std::max_element(order.ids.begin(), order.ids.end()) < static_cast<std::int64_t>(count));
          joined.insert(joined.end(), order.ids.begin(), order.ids.begin() + real);
        }
        const auto end = waiting.begin() + static_cast<std::ptrdiff_t>(taken);
        REQUIRE(joined == Ids(waiting.begin(), end));
        waiting.erase(waiting.begin(), end);
        cursor = plans[0].advance(cursor);
      }
      REQUIRE(ranks().back().ended(cursor));
      REQUIRE(announced == step);
    }
  }
}

TEST_CASE("tail_rows has a value only where the real rows come before all padding") {
  proto::Spec spec;
  spec.batch_size = 4;
  CHECK(Plan(spec, 11).tail_rows() == 3);
  CHECK(Plan(spec, 12).tail_rows() == 0);
  spec.shard = {0, 2};
  CHECK_FALSE(Plan(spec, 13).tail_rows());
  CHECK(Plan(spec, 13, 0, true).tail_rows() == 5);
  spec.last_batch = LastBatch::discard;
  CHECK_FALSE(Plan(spec, 13, 0, true).tail_rows());
}

}  // namespace stoker::client
