#include <algorithm>
#include <cstring>

#include "tests/daemon/sources/fixtures.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

using Numbers = std::vector<std::int64_t>;

std::optional<Source> fashion_test_set() {
  const auto images = fashion_mnist("t10k-images-idx3-ubyte.gz");
  if (!images) return std::nullopt;
  return sources::idx(*images, fashion_mnist("t10k-labels-idx1-ubyte.gz"));
}

std::size_t count_batches(Loader& loader) { return contents(loader).size(); }

}  // namespace

TEST_CASE("Fashion-MNIST batches equal the file's bytes") {
  const Sandbox sandbox;
  const auto source = fashion_test_set();
  if (!source) return;
  const std::string pixels = read_gzip(fashion_mnist("t10k-images-idx3-ubyte.gz").value()).substr(16);
  const std::string classes = read_gzip(fashion_mnist("t10k-labels-idx1-ubyte.gz").value()).substr(8);
  Loader loader({.source = *source, .batch_size = 50, .shuffle = true, .last_batch = "discard"});
  Numbers seen;
  for (const Batch& batch : loader) {
    REQUIRE(batch["image"].shape() == Numbers{50, 28, 28, 1});
    REQUIRE(batch["label"].shape() == Numbers{50});
    REQUIRE(batch.step() == seen.size() / 50);
    for (std::size_t row = 0; row < 50; ++row) {
      const std::int64_t id = seen.emplace_back(batch.ids()[row]);
      REQUIRE(std::memcmp(&batch["image"].span<std::uint8_t>()[row * 784], &pixels[id * 784], 784) == 0);
      REQUIRE(batch["label"].span<std::int64_t>()[row] == classes[id]);
    }
  }
  CHECK(loader.size() == 200);
  CHECK(seen != counting(10000));
  std::sort(seen.begin(), seen.end());
  CHECK(seen == counting(10000));
}

TEST_CASE("each last_batch mode gives its number of Fashion-MNIST batches") {
  const Sandbox sandbox;
  const auto source = fashion_test_set();
  if (!source) return;
  using Row = std::tuple<std::string, std::size_t, std::size_t, int>;
  for (const auto& [mode, batches, rows, valid] :
       {Row{"discard", 322, 31, 31}, Row{"keep", 323, 18, 18}, Row{"pad", 323, 31, 18}}) {
    Loader loader({.source = *source, .batch_size = 31, .last_batch = mode});
    CHECK(loader.size() == batches);
    std::optional<Batch> last;
    for (const Batch& batch : loader) last = batch;
    CHECK(last->step() + 1 == batches);
    CHECK((*last)["image"].shape()[0] == static_cast<std::int64_t>(rows));
    CHECK(std::count(last->valid().begin(), last->valid().end(), 1) == valid);
  }
}

TEST_CASE("rollover loses no Fashion-MNIST sample, and an abandoned pass leaves no carry") {
  const Sandbox sandbox;
  const auto source = fashion_test_set();
  if (!source) return;
  const Spec spec{.source = *source, .batch_size = 31, .shuffle = true, .last_batch = "rollover"};
  Loader loader(spec);
  Numbers ids;
  for (const std::size_t expected : {322, 323, 322, 323}) {
    CHECK(loader.size() == expected);
    const std::size_t before = ids.size();
    for (const Batch& batch : loader) ids.insert(ids.end(), batch.ids().begin(), batch.ids().end());
    CHECK(ids.size() - before == expected * 31);
  }
  for (auto start = ids.begin(); ids.end() - start >= 10000; start += 10000) {
    std::sort(start, start + 10000);
    CHECK(Numbers(start, start + 10000) == counting(10000));
  }

  Loader abandoned(spec);
  for (const std::uint64_t epoch : {0, 1}) CHECK(abandoned.begin()->epoch() == epoch);
  CHECK(count_batches(abandoned) == 322);
}

TEST_CASE("the bytes do not depend on workers or capacity, but do on the seed and the epoch") {
  const Sandbox sandbox;
  Spec spec{
      .source = sandbox.photos(53), .ops = training_ops(), .batch_size = 8, .shuffle = true, .workers = 1};
  spec.seed = static_cast<std::int64_t>(random_seed());
  Loader reference(spec);
  const auto first = contents(reference);
  const auto second = contents(reference);
  CHECK(first.size() == 7);
  CHECK((first != second));
  for (const auto& [workers, capacity] : {std::pair{2, 4}, {5, 9}, {5, 1}}) {
    spec.workers = workers;
    spec.capacity = capacity;
    Loader loader(spec);
    CHECK((contents(loader) == first));
    CHECK((contents(loader) == second));
    loader.set_epoch(0);
    CHECK((contents(loader) == first));
  }
  ++spec.seed;
  Loader other(spec);
  CHECK((contents(other) != first));
}

TEST_CASE("without a shuffle, the draws still differ between epochs") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(8), .ops = training_ops(), .batch_size = 8});
  CHECK((contents(loader) != contents(loader)));
}

TEST_CASE("begin alone advances nothing, and a newer pass ends an older one") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(10), .batch_size = 3});
  loader.begin();
  Loader::Iterator older = loader.begin();
  CHECK(older->epoch() == 0);
  loader.begin();
  CHECK(labels(*++older) == Numbers{3, 4, 5});
  CHECK(loader.begin()->epoch() == 1);
  CHECK_THROWS_WITH(*++older, has("a newer one has begun"));
}

TEST_CASE("a dataset smaller than a batch has empty epochs, not a hang") {
  const Sandbox sandbox;
  Loader discard({.source = sandbox.numbers(3), .batch_size = 7, .last_batch = "discard"});
  CHECK(labels(discard).empty());
  CHECK(labels(discard).empty());
  Loader rollover({.source = sandbox.numbers(3), .batch_size = 7, .last_batch = "rollover"});
  for (const Numbers& expected : {Numbers{}, {}, {0, 1, 2, 0, 1, 2, 0}, {}, {1, 2, 0, 1, 2, 0, 1}}) {
    CHECK(labels(rollover) == expected);
  }
}

TEST_CASE("fetch gives exactly those rows and leaves the stream alone") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(30000), .batch_size = 4, .workers = 2});
  Loader::Iterator pass = loader.begin();
  CHECK(labels(*pass) == Numbers{0, 1, 2, 3});
  const Batch fetched = loader.fetch({9, 2, 9});
  CHECK(labels(loader.fetch(counting(30000))) == counting(30000));
  CHECK(labels(loader.fetch({7})) == Numbers{7});
  CHECK(labels(fetched) == Numbers{9, 2, 9});
  CHECK(fetched["image"].span<std::uint8_t>()[16] == 2);
  CHECK_THROWS_WITH(loader.fetch({30000}), has("there is no sample 30000"));
  CHECK_THROWS_AS(loader.fetch({-1}), SpecError);
  CHECK(labels(*++pass) == Numbers{4, 5, 6, 7});
}

TEST_CASE("undecoded images come as a list of their files' bytes, however large") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(9);
  write_file(sandbox.photo(7), counting_bytes(3'000'000));
  Loader loader({.source = source, .batch_size = 2, .workers = 2});
  CHECK(loader.classes() == std::vector<std::string>{"cat", "dog"});
  CHECK(loader.fields().at(0).list);
  int id = 0;
  for (const Batch& batch : loader) {
    CHECK_THROWS_WITH(batch["image"], has("list()"));
    for (const Tensor& file : batch.list("image")) {
      CHECK((std::string(static_cast<char*>(file.data()), file.size()) ==
             common::read_file(sandbox.photo(id++))));
    }
  }
  CHECK(id == 9);
}

TEST_CASE("images may change size from batch to batch") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(6), .ops = {{"image", {ops::decode_image()}}}, .batch_size = 1});
  CHECK(loader.fields().at(0).shape == Numbers{-1, -1, 3});
  std::int64_t id = 0;
  for (const Batch& batch : loader) {
    CHECK(batch["image"].shape() == Numbers{1, 40 + id, 70 - id, 3});
    ++id;
  }
  CHECK(id == 6);
}

TEST_CASE("Inception's input is 299 by 299, float32, channels last, from -1 to 1") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(6),
                 .ops = {{"image",
                          {ops::decode_image(), ops::resize(342), ops::center_crop(299),
                           ops::normalize({0.5}, {0.5})}}},
                 .batch_size = 6});
  const Tensor image = (*loader.begin())["image"];
  CHECK(image.shape() == Numbers{6, 299, 299, 3});
  const auto [least, most] = std::minmax_element(image.span<float>().begin(), image.span<float>().end());
  CHECK((*least >= -1 && *least < -0.8));
  CHECK((*most <= 1 && *most > 0.8));
}

TEST_CASE("a spec file gives the same stream as the same spec in C++") {
  const Sandbox sandbox;
  Loader in_code(
      {.source = sandbox.photos(12),
       .ops = {{"image",
                {ops::decode_image({.mode = "L"}), ops::resize({30, 20}, {.interpolation = "bicubic"}),
                 ops::random_crop(16, {.padding = {4}, .padding_mode = "reflect"}),
                 ops::cast(DType::bfloat16), ops::reshape({-1})}}},
       .batch_size = 5,
       .shuffle = true,
       .seed = 3,
       .last_batch = "pad"});
  write_file(sandbox / "spec.json",
             R"({"source": {"kind": "image_folder", "path": ")" + (sandbox / "photos").string() + R"("},
    "ops": {"image": [{"op": "decode_image", "mode": "L"}, {"op": "resize", "size": [30, 20], "interpolation": "bicubic"},
                      {"op": "random_crop", "size": 16, "padding": 4, "padding_mode": "reflect"},
                      {"op": "cast", "dtype": "bfloat16"}, {"op": "reshape", "shape": [256]}]},
    "batch_size": 5, "shuffle": true, "seed": 3, "last_batch": "pad"})");
  Loader from_file(Spec::from_file(sandbox / "spec.json"));
  CHECK(from_file.fields().at(0).dtype == DType::bfloat16);
  CHECK((contents(from_file) == contents(in_code)));
}

}  // namespace stoker::test
