#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

using IdList = std::vector<std::int64_t>;

IdList five_from(std::uint64_t epoch) {
  const auto first = static_cast<std::int64_t>(10 * epoch);
  return {first + 4, first + 3, first + 2, first + 2, first};
}

}  // namespace

TEST_CASE("a sampler's ids are cut into batches by each rule for the tail") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.numbers(100), .batch_size = 3, .sampler = five_from};
  using Row = std::tuple<const char*, IdList, IdList>;
  for (const auto& [rule, first, second] :
       {Row{"keep", {4, 3, 2, 2, 0}, {14, 13, 12, 12, 10}}, Row{"discard", {4, 3, 2}, {14, 13, 12}},
        Row{"pad", {4, 3, 2, 2, 0, 2}, {14, 13, 12, 12, 10, 12}},
        Row{"rollover", {4, 3, 2}, {2, 0, 14, 13, 12, 12}}}) {
    spec.last_batch = rule;
    Loader loader(spec);
    CHECK(loader.size() == (first.size() + 2) / 3);
    CHECK(labels(loader) == first);
    CHECK(labels(loader) == second);
    loader.set_epoch(0);
    CHECK(labels(loader) == first);
  }
}

TEST_CASE("batch_by makes batches of like length, from a Spec and from a spec file alike") {
  const Sandbox sandbox;
  // Each sample's label is its id, and serves as its length.
  Spec spec{.source = sandbox.numbers(10),
            .batch_by = BatchBy{.length = "label", .max_total = 16, .max_rows = 3}};
  Spec parsed =
      Spec::from_json(R"({"source": {}, "batch_by": {"length": "label", "max_total": 16, "max_rows": 3}})");
  parsed.source = spec.source;
  for (const Spec& each : {spec, parsed}) {
    Loader loader(each);
    CHECK(loader.size() == 5);
    std::vector<IdList> batches;
    for (const Batch& batch : loader) batches.push_back(labels(batch));
    CHECK(batches == std::vector<IdList>{{9}, {8, 7}, {6, 5}, {4, 3, 2}, {1, 0}});
  }

  Loader loader(spec);
  CHECK(loader.begin()->step() == 0);
  Loader resumed(spec);
  resumed.load_state_dict(loader.state_dict());
  CHECK(labels(resumed) == IdList{8, 7, 6, 5, 4, 3, 2, 1, 0});

  spec.batch_size = 4;
  CHECK_THROWS_WITH(Loader(spec), has("batch_size cannot be used with batch_by"));
  spec.batch_size = 0;
  spec.sampler = five_from;
  CHECK_THROWS_WITH(Loader(spec), has("batch_by cannot be used with sampler"));
}

TEST_CASE("a sampler's stream resumes with its carry and its draws, and is not asked for later epochs") {
  const Sandbox sandbox;
  std::uint64_t latest = 0;
  const Spec spec{.source = sandbox.photos(30),
                  .ops = training_ops(),
                  .batch_size = 3,
                  .last_batch = "rollover",
                  .sampler = [&](std::uint64_t epoch) { return five_from(latest = epoch); }};
  Loader loader(spec);
  labels(loader);
  CHECK(latest == 0);
  Loader resumed(spec);
  resumed.load_state_dict(loader.state_dict());
  CHECK(contents(resumed) == contents(loader));

  loader.set_epoch(0);
  CHECK(loader.begin()->step() == 0);
  // These are the members of a Python loader's state.
  CHECK_THAT(loader.state_dict(),
             has(R"({"batch_size":3,"carry":[],"epoch":0,"fingerprint":")") &&
                 has(R"(","order":"sampler","place":1,"samples":30,"seed":"0","version":1})"));
  Loader planned({.source = spec.source, .batch_size = 3});
  CHECK_THROWS_WITH(planned.load_state_dict(loader.state_dict()), has("a sampler"));
  CHECK_THROWS_AS(loader.load_state_dict(planned.state_dict()), SpecError);
}

TEST_CASE("a sampler's state is refused if the sampler gives other ids, or the ranks are others") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.numbers(100), .batch_size = 2, .sampler = five_from};
  Loader loader(spec);
  const std::string at_start = loader.state_dict();
  CHECK(loader.begin()->step() == 0);
  {
    const ScopedVariable rank("RANK", "0");
    const ScopedVariable ranks("WORLD_SIZE", "2");
    Loader wider(spec);
    CHECK_THROWS_WITH(wider.load_state_dict(loader.state_dict()), has("the world size was 1, and is 2"));
    CHECK_NOTHROW(wider.load_state_dict(at_start));
  }
  spec.sampler = [](std::uint64_t epoch) { return five_from(epoch + 1); };
  CHECK_THROWS_WITH(Loader(spec).load_state_dict(loader.state_dict()), has("other ids for batch 0"));
}

TEST_CASE("ranks with a sampler each and one seed draw differently, unless they have the shard (0, 1)") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.photos(30), .ops = training_ops(), .batch_size = 3, .sampler = five_from};
  const auto on_rank = [&](const char* number) {
    const ScopedVariable rank("RANK", number);
    const ScopedVariable ranks("WORLD_SIZE", "3");
    Loader loader(spec);
    return contents(loader);
  };
  Loader alone(spec);
  const auto first = contents(alone);
  CHECK(on_rank("0") == first);
  CHECK(on_rank("1") != first);
  CHECK(on_rank("1") != on_rank("2"));
  spec.shard = Shard{0, 1};
  CHECK(on_rank("1") == first);
}

TEST_CASE("a spec file lists a sampler's or a batch sampler's ids") {
  const Sandbox sandbox;
  const auto open = [&](const std::string& options) {
    Spec spec = Spec::from_json(R"({"source": {"kind": "idx"}, )" + options + "}");
    spec.source = sandbox.numbers(100);
    return Loader(spec);
  };
  Loader batched = open(R"("batch_sampler": [[7], [9, 8, 9]])");
  CHECK(batched.size() == 2);
  CHECK(labels(batched) == IdList{7, 9, 8, 9});
  batched.close();
  CHECK_THROWS_WITH(open(R"("batch_sampler": [7])"), has("a list of lists of ids"));
  CHECK_THROWS_WITH(open(R"("batch_sampler": [[7]], "batch_size": 2)"), has("batch_size cannot"));
  CHECK_THROWS_WITH(open(R"("sampler": [7], "batch_size": 2, "shuffle": true)"), has("shuffle cannot"));
  CHECK_THROWS_WITH(open(R"("sampler": [7], "batch_size": 2, "shard": [0, 2])"), has("shard cannot"));
  Loader beyond = open(R"("sampler": [100], "batch_size": 2)");
  CHECK_THROWS_WITH(labels(beyond), has("there is no sample 100"));
}

}  // namespace stoker::test
