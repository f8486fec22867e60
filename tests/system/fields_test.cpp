#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

template <class T>
std::vector<T> values(const Tensor& tensor) {
  return {tensor.span<T>().begin(), tensor.span<T>().end()};
}

}  // namespace

TEST_CASE("a sparse field comes as compressed rows") {
  const Sandbox sandbox;
  write_file(sandbox / "rows.svm", "1 2:1.5 4:2\n0\n1 1:3\n");
  Loader loader(
      {.source = sources::libsvm(sandbox / "rows.svm", {.width = 6, .zero_based = false}), .batch_size = 3});
  CHECK(loader.fields().at(0).sparse);
  const Batch batch = loader.fetch({2, 1, 0});
  const Sparse rows = batch.sparse("features");
  CHECK(rows.shape == std::array<std::int64_t, 2>{3, 6});
  CHECK(values<std::int32_t>(rows.indptr) == std::vector{0, 1, 1, 3});
  CHECK(values<std::int32_t>(rows.indices) == std::vector{0, 1, 3});
  CHECK(values<float>(rows.data) == std::vector{3.F, 1.5F, 2.F});
  CHECK_THROWS_WITH(batch["features"], has("read it with sparse()"));
}

TEST_CASE("a feature with several strings comes as a list of them for each row") {
  using namespace std::string_literals;
  const Sandbox sandbox;
  // The file has two records, in which the feature "t" is ["cat", ""] and [].
  write_file(sandbox / "a.tfrecord",
             "\x12\x00\x00\x00\x00\x00\x00\x00\x24\x1f\x64\x25\x0a\x10\x0a\x0e\x0a\x01\x74\x12\x09\x0a"
             "\x07\x0a\x03\x63\x61\x74\x0a\x00\x30\x67\xca\x5c"
             "\x0b\x00\x00\x00\x00\x00\x00\x00\x86\x15\xf5\x04\x0a\x09\x0a\x07\x0a\x01\x74\x12\x02\x0a"
             "\x00\xb6\x27\xf6\xb9"s);
  Loader loader({.source = sources::tfrecord({sandbox / "a.tfrecord"}), .batch_size = 2});
  CHECK(loader.fields().at(0).strings);
  const Batch batch = loader.fetch({1, 0});
  CHECK(batch.strings("t") == std::vector<std::vector<std::string_view>>{{}, {"cat", ""}});
  CHECK_THROWS_WITH(batch.list("t"), has("read it with strings()"));
}

TEST_CASE("a table's rows are mixed, quantised, padded and turned time-major") {
  const Sandbox sandbox;
  write_file(sandbox / "table.csv", "a,kind,b,c\n1,cat,2,9\n3,dog,4,9\n");
  const Source table = sources::csv(sandbox / "table.csv", {.label = "kind",
                                                            .columns = {"a", 2},
                                                            .delimiter = ",",
                                                            .decimal = ".",
                                                            .encoding = "utf-8",
                                                            .header_line = 1});
  const auto length = GENERATE(std::optional<std::int64_t>(), std::optional<std::int64_t>(3));
  Loader loader({.source = sources::mix({table}, {1}, 2),
                 .ops = {{"steps",
                          {ops::field("features"), ops::quantize(0.5, 1),
                           ops::pad_sequence({.length = length, .value = -1, .multiple = 3})}}},
                 .batch_size = 2,
                 .time_major = true});
  const Batch batch = loader.fetch(labels(loader).at(0) == 0 ? std::vector<std::int64_t>{0, 1}
                                                             : std::vector<std::int64_t>{1, 0});
  CHECK(batch["steps"].shape() == std::vector<std::int64_t>{3, 2});
  CHECK(values<std::int8_t>(batch["steps"]) == std::vector<std::int8_t>{3, 7, 5, 9, -1, -1});
  CHECK(values<std::int64_t>(batch["steps_length"]) == std::vector<std::int64_t>{2, 2});
  CHECK_FALSE(batch.contains("features"));
}

TEST_CASE("a field that follows another gets its crop and flip") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(6),
                 .ops = {{"image",
                          {ops::decode_image(), ops::random_resized_crop(16, {.interpolation = "nearest"}),
                           ops::random_flip()}},
                         {"copy", {ops::field("image"), ops::decode_image(), ops::follow("image")}}},
                 .batch_size = 6});
  const Batch batch = *loader.begin();
  CHECK(values<std::uint8_t>(batch["copy"]) == values<std::uint8_t>(batch["image"]));
}

TEST_CASE("each source's options reach the daemon under their names") {
  const Sandbox sandbox;
  const std::filesystem::path missing = sandbox / "missing";
  for (const Source& source : {sources::webdataset({missing, missing}, {{"image", "jpg;png"}}),
                               sources::tfrecord(missing), sources::recordio(missing, DType::float32),
                               sources::recordio("a.rec", DType::int64, {.index = missing}),
                               sources::tfrecord("a.tfrecord", {}, {.index = missing}), sources::npy(missing),
                               sources::npy(std::map<std::string, std::filesystem::path>{{"x", missing}}),
                               sources::tokens(missing, 8, {.stride = 4, .file_dtype = DType::uint16})}) {
    CHECK_THROWS_WITH(Loader({.source = source, .batch_size = 1}),
                      has(missing.string()) && has("No such file"));
  }
}

}  // namespace stoker::test
