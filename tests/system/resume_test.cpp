#include <algorithm>

#include "proto/text.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

using Numbers = std::vector<std::int64_t>;
using proto::concat;

std::string bytes_of(const Tensor& tensor) {
  return {static_cast<char*>(tensor.data()), tensor.bytes().size()};
}

/// Reads until `epochs` have ended or it has `most` batches, as a training loop would.
std::vector<std::string> train(Loader& loader, std::uint64_t epochs, std::size_t most = SIZE_MAX) {
  std::vector<std::string> batches;
  for (std::uint64_t epoch = loader.epoch(); epoch < epochs && batches.size() < most; ++epoch) {
    loader.set_epoch(epoch);
    for (const Batch& batch : loader) {
      batches.push_back(concat(batch.epoch(), " ", batch.step(), " ", bytes_of(batch["image"])));
      if (batches.size() == most) break;
    }
  }
  return batches;
}

/// Reads the rest of a pass on every rank, and returns each step's valid rows, joined.
std::vector<std::string> global_batches(Spec spec, std::int64_t world_size, const std::string& state) {
  std::vector<std::string> steps;
  spec.batch_size /= world_size;
  for (std::int64_t rank = 0; rank < world_size; ++rank) {
    spec.shard = Shard{rank, world_size};
    Loader loader(spec);
    loader.load_state_dict(state);
    std::size_t step = 0;
    for (const Batch& batch : loader) {
      if (rank == 0) steps.emplace_back();
      if (batch.valid()[0] != 0) steps.at(step) += bytes_of(batch["image"]);
      ++step;
    }
    REQUIRE(step == steps.size());
  }
  return steps;
}

}  // namespace

TEST_CASE("saving after every step and resuming in a new process gives the unbroken stream") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.photos(11),
                  .ops = training_ops(),
                  .batch_size = 4,
                  .shuffle = true,
                  .last_batch = GENERATE(as<std::string>(), "keep", "rollover"),
                  .workers = 2};
  Loader unbroken(spec);
  write_file(sandbox / "state", unbroken.state_dict());
  const std::vector<std::string> expected = train(unbroken, 3);
  for (std::size_t step = 0; step <= expected.size(); ++step) {
    const Result result = sandbox.capture([&] {
      const std::string state = common::read_file(sandbox / "state").value();
      Loader loader(spec);
      loader.load_state_dict(state);
      if (train(loader, 3) !=
          std::vector(expected.begin() + static_cast<std::ptrdiff_t>(step), expected.end()))
        return 1;
      loader.load_state_dict(state);
      train(loader, 3, 1);
      write_file(sandbox / "state", loader.state_dict());
      return 0;
    });
    CAPTURE(step, result.err);
    REQUIRE(result.code == 0);
  }
}

TEST_CASE("a state saved on 4 ranks is the same on each, and gives 2 ranks the same global batches") {
  const Sandbox sandbox;
  const Spec spec{
      .source = sandbox.photos(35), .ops = training_ops(), .batch_size = 8, .shuffle = true, .workers = 1};
  std::vector<std::string> states;
  for (std::int64_t rank = 0; rank < 4; ++rank) {
    Spec mine = spec;
    mine.batch_size = 2;
    mine.shard = Shard{rank, 4};
    Loader loader(mine);
    train(loader, 1, 2);
    states.push_back(loader.state_dict());
    CHECK(states.back() == states[0]);
  }
  const auto on_four = global_batches(spec, 4, states[0]);
  CHECK(on_four.size() == 3);
  CHECK((global_batches(spec, 2, states[0]) == on_four));
  CHECK((global_batches(spec, 1, states[0]) == on_four));
}

TEST_CASE("10 samples on 4 ranks make equal steps and exactly 10 valid rows") {
  const Sandbox sandbox;
  Numbers seen;
  for (std::int64_t rank = 0; rank < 4; ++rank) {
    Loader loader({.source = sandbox.numbers(10), .batch_size = 2, .shard = Shard{rank, 4}});
    CHECK(loader.size() == 2);
    std::size_t steps = 0;
    for (const Batch& batch : loader) {
      ++steps;
      for (std::size_t row = 0; row < batch.size(); ++row) {
        if (batch.valid()[row] != 0) seen.push_back(labels(batch)[row]);
      }
    }
    CHECK(steps == 2);
  }
  std::sort(seen.begin(), seen.end());
  CHECK(seen == counting(10));
}

TEST_CASE("under a launcher, shard must be set, and auto takes the launcher's rank") {
  const Sandbox sandbox;
  using Names = std::pair<std::string, std::string>;
  for (const auto& [rank_name, size_name] :
       {Names{"RANK", "WORLD_SIZE"}, Names{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        Names{"PMI_RANK", "PMI_SIZE"}, Names{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const ScopedVariable rank(rank_name, "1");
    const ScopedVariable size(size_name, "2");
    Spec spec{.source = sandbox.numbers(8), .batch_size = 2};
    CHECK_THROWS_WITH(Loader(spec), has("shard is not set") && has(size_name + "=2"));
    spec.shard = Shard::automatic();
    Loader automatic(spec);
    CHECK(labels(automatic) == Numbers{2, 3, 6, 7});
    spec.shard = Shard{0, 1};
    Loader whole(spec);
    CHECK(labels(whole) == counting(8));
  }
}

TEST_CASE("another dataset's, seed's or version's state is refused, and the loader stays where it was") {
  const Sandbox sandbox;
  const std::string state = Loader({.source = sandbox.numbers(12), .batch_size = 2, .seed = 1}).state_dict();
  const auto load_into = [&](const Spec& spec) { Loader(spec).load_state_dict(state); };
  CHECK_THROWS_WITH(load_into({.source = sandbox.numbers(13), .batch_size = 2, .seed = 1}),
                    has("it had 12 samples"));
  CHECK_THROWS_WITH(load_into({.source = sandbox.photos(12), .batch_size = 2, .seed = 1}),
                    has("not the same ones"));
  CHECK_THROWS_WITH(load_into({.source = sandbox.numbers(12), .batch_size = 2, .shuffle = true, .seed = 1}),
                    has("shuffle false"));
  Loader loader({.source = sandbox.numbers(12), .batch_size = 2});
  CHECK_THROWS_WITH(loader.load_state_dict(state), has("has seed 1, but this loader has 0"));
  CHECK_THROWS_WITH(loader.load_state_dict(R"({"version": 2})"), has("upgrade"));
  CHECK_THROWS_AS(loader.load_state_dict("{"), SpecError);
  CHECK(labels(loader) == counting(12));
}

// Users' seeds and checkpoints depend on these values, so no change may alter them.
TEST_CASE("the order, the draws, the replacements and a saved state are those of the first release") {
  const Sandbox sandbox;
  Spec spec{
      .source = sandbox.numbers(20), .batch_size = 6, .shuffle = true, .seed = 7, .last_batch = "rollover"};
  Loader loader(spec);
  CHECK(labels(loader) == Numbers{1, 3, 15, 10, 5, 19, 18, 14, 2, 12, 11, 7, 17, 4, 16, 8, 6, 13});
  loader.load_state_dict(R"({"carry": 2, "epoch": 1, "fingerprint": "27e28f8686a54807", "order": "plan",
    "position": 6, "samples": 20, "seed": "7", "shuffle": true, "shuffle_block": 1, "version": 1})");
  CHECK(labels(loader) == Numbers{1, 19, 18, 2, 0, 5, 9, 13, 8, 3, 6, 10});
  spec.shuffle_block = 3;
  Loader blocks(spec);
  CHECK(labels(blocks) == Numbers{3, 4, 5, 9, 10, 11, 18, 19, 6, 7, 8, 12, 13, 14, 15, 16, 17, 0});

  write_file(sandbox / "grid", idx_bytes({6, 16, 16}, counting_bytes(6 * 256)));
  Loader drawn({.source = sources::idx(sandbox / "grid"),
                .ops = {{"image",
                         {ops::random_resized_crop(8, {.interpolation = "bicubic"}), ops::random_flip(),
                          ops::random_crop(1)}}},
                .batch_size = 6,
                .seed = 7});
  const auto pixels = [](const Batch& batch) {
    const auto values = batch["image"].span<std::uint8_t>();
    return Numbers(values.begin(), values.end());
  };
  CHECK(pixels(*drawn.begin()) == Numbers{165, 90, 221, 158, 73, 132});
  CHECK(pixels(*drawn.begin()) == Numbers{131, 94, 179, 49, 95, 195});
  CHECK(pixels(drawn.fetch({5, 0, 5})) == Numbers{98, 106, 98});

  const Source photos = sandbox.photos(20);
  for (const int id : {0, 1, 2}) write_file(sandbox.photo(id), "");
  Loader skipping({.source = photos,
                   .ops = training_ops(),
                   .batch_size = 4,
                   .seed = 7,
                   .on_error = "skip",
                   .max_errors = 3});
  const Batch batch = *skipping.begin();
  CHECK(Numbers(batch.ids().begin(), batch.ids().end()) == Numbers{13, 3, 19, 3});
}

}  // namespace stoker::test
