#include <sys/stat.h>

#include "proto/errors.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

struct IdxFixture : SourceFixture {
  fs::path images = dir / "pictures";
  fs::path labels = dir / "answers";
  std::string values = counting_bytes(60);
  std::string three_images = idx_bytes({3, 4, 5}, values);
  std::string three_labels = idx_bytes({3}, "\x07\x00\xff"s);

  auto open_images() { return open(R"({"kind": "idx", )" + option("images", images) + "}"); }
  auto open_both() {
    return open(R"({"kind": "idx", )" + option("images", images) + ", " + option("labels", labels) + "}");
  }
  auto load(const std::string& image_bytes) {
    write_file(images, image_bytes);
    return open_images();
  }
  auto load(const std::string& image_bytes, const std::string& label_bytes) {
    write_file(images, image_bytes);
    write_file(labels, label_bytes);
    return open_both();
  }
  void check_refused(const std::string& image_bytes, const std::string& why) {
    CHECK_THROWS_AS(load(image_bytes), proto::BadSpec);
    CHECK_THROWS_WITH(open_images(), has(images) && has(why));
  }
};

TEST_CASE_METHOD(IdxFixture, "an unknown kind or option of a source lists the known ones") {
  CHECK_THROWS_WITH(open(R"({"kind": "mnist"})"), has("mnist") && has("idx") && has("image_folder"));
  CHECK_THROWS_WITH(open(R"({"kind": "idx", "imgs": "x"})"), has("imgs") && has("images"));
  CHECK_THROWS_WITH(open(R"({"kind": "idx"})"), has("images is missing"));
}

TEST_CASE_METHOD(IdxFixture, "an IDX file gives the same samples raw or gzipped, whatever its name") {
  const std::uint64_t fingerprint = load(three_images, three_labels)->info().fingerprint;
  const std::string members = gzip(three_images.substr(0, 6)) + gzip("") + gzip(three_images.substr(6));
  images = dir / GENERATE("pictures", "pictures.gz");
  for (const std::string& bytes : {three_images, gzip(three_images), members, members + "\0\0\0"s}) {
    const auto source = load(bytes, gzip(three_labels));
    REQUIRE(source->info().count == 3);
    CHECK(source->info().fields.at(0).name == "image");
    CHECK(to_string(source->info().fields.at(0).type) == "uint8 (4, 5, 1)");
    CHECK(source->info().fields.at(1).name == "label");
    CHECK(source->info().fields.at(1).type == proto::FieldType{.dtype = proto::DType::int64, .shape = {}});
    CHECK(source->info().fingerprint == fingerprint);
    CHECK(source->name(1).empty());
    for (std::size_t id = 0; id < 3; ++id) {
      CHECK(read_sample(*source, id).image == values.substr(id * 20, 20));
      CHECK(read_sample(*source, id).label == std::array{7, 0, 255}.at(id));
    }
  }
}

TEST_CASE_METHOD(IdxFixture, "other IDX values or labels have another fingerprint") {
  const std::uint64_t fingerprint = load(three_images, three_labels)->info().fingerprint;
  CHECK(load(three_images, idx_bytes({3}, "abc"))->info().fingerprint != fingerprint);
  values[31] = 'x';
  CHECK(load(idx_bytes({3, 4, 5}, values), three_labels)->info().fingerprint != fingerprint);
}

TEST_CASE_METHOD(IdxFixture, "only an IDX file of rank 3 gains a channel") {
  const auto shape = [&](const std::vector<std::uint32_t>& dims) {
    const auto source = load(idx_bytes(dims, values));
    CHECK(source->info().fields.size() == 1);
    return source->info().fields.at(0).type.shape;
  };
  CHECK(shape({60}) == proto::Shape{});
  CHECK(shape({3, 20}) == proto::Shape{20});
  CHECK(shape({2, 2, 5, 3}) == proto::Shape{2, 5, 3});
  CHECK(shape({1, 2, 2, 5, 3}) == proto::Shape{2, 2, 5, 3});
}

TEST_CASE_METHOD(IdxFixture, "IDX values of every type come in the machine's byte order") {
  const auto check = [&](IdxType type, proto::DType dtype, const std::string& stored, auto expected) {
    const auto source = load(idx_bytes({2, 2}, std::string(3 * stored.size(), '\0') + stored, type));
    CHECK(source->info().fields.at(0).type.dtype == dtype);
    const std::string native(reinterpret_cast<const char*>(&expected), sizeof(expected));
    CHECK(read_sample(*source, 1).image.substr(sizeof(expected)) == native);
  };
  check(IdxType::int8, proto::DType::int8, "\xfe", std::int8_t{-2});
  check(IdxType::int16, proto::DType::int16, "\x01\x02", std::int16_t{258});
  check(IdxType::int32, proto::DType::int32, "\x01\x02\x03\x04", 0x01020304);
  check(IdxType::float32, proto::DType::float32, "\x3f\xc0\0\0"s, 1.5F);
  check(IdxType::float64, proto::DType::float64, "\xc0\x04\0\0\0\0\0\0"s, -2.5);
}

TEST_CASE_METHOD(IdxFixture, "IDX labels of every integer type keep their value") {
  const auto label = [&](IdxType type, const std::string& stored) {
    return read_sample(*load(idx_bytes({1, 6, 10}, values), idx_bytes({1}, stored, type)), 0).label;
  };
  CHECK(label(IdxType::int8, "\xff") == -1);
  CHECK(label(IdxType::int16, "\xfe\xff") == -257);
  CHECK(label(IdxType::int32, "\x01\x82\x03\x84") == 0x01820384);
  CHECK_THROWS_WITH(label(IdxType::float32, "abcd"), has(labels) && has("integers"));
}

TEST_CASE_METHOD(IdxFixture, "a gzipped IDX file is inflated once, and again when it changes") {
  const auto descriptors = open_descriptors();
  const auto first = load(gzip(three_images), three_labels);
  CHECK(heard.count("inflating") > 0);
  const auto second = open_both();
  CHECK(heard.count("inflating") == 0);
  // Each source keeps one descriptor, to notice a change to its raw file of labels.
  CHECK(open_descriptors() == descriptors + 2);
  CHECK(read_sample(*load(gzip(idx_bytes({3, 4, 5}, std::string(60, 'x')))), 0).image ==
        std::string(20, 'x'));
  CHECK(read_sample(*second, 0).image == values.substr(0, 20));
}

TEST_CASE_METHOD(IdxFixture, "two gzipped IDX files open with one warning where the cache is unwritable") {
  write_file(cache, "in the way");
  CHECK(read_sample(*load(gzip(three_images), gzip(three_labels)), 2).label == 255);
  CHECK(heard.warnings.size() == 1);
}

TEST_CASE_METHOD(IdxFixture, "an IDX path that is not a file is refused by name") {
  CHECK_THROWS_WITH(open_images(), has(images) && has("No such file"));
  fs::create_directory(images);
  CHECK_THROWS_WITH(open_images(), has(images) && has("is a directory"));
  fs::remove(images);
  REQUIRE(::mkfifo(images.c_str(), 0600) == 0);
  CHECK_THROWS_WITH(open_images(), has(images) && has("not a regular file"));
}

TEST_CASE_METHOD(IdxFixture, "a file that is not IDX, or disagrees with its header, is told apart") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"\n<!DOCTYPE HTML>\n<title>404</title>", "an HTML page"},
      {"PK\x03\x04....", "a zip archive"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"1,2,3\n", "not an IDX file"},
      {three_images.substr(0, 9), "ends inside its header"},
      {three_images.substr(0, 70), "shorter than its header says"},
      {three_images + "x", "longer than its header says"},
      {idx_bytes({0, 28, 28}, ""), "no samples"},
      {idx_bytes({3, 0, 28}, ""), "no values"},
      {idx_bytes({1, 1, 1, 1, 1, 1, 1, 1, 1}, "x"), "9 dimensions"},
  };
  for (const auto& [bytes, why] : cases) {
    check_refused(bytes, why);
    check_refused(gzip(bytes), why);
  }
  check_refused(idx_bytes({65536, 65536, 65536, 65536}, ""), "shorter than its header says");
}

TEST_CASE_METHOD(IdxFixture, "a damaged or oversized gzip file is refused") {
  const std::string whole = gzip(idx_bytes({100, 10, 10}, counting_bytes(10000)));
  for (const std::size_t kept : {std::size_t{2}, whole.size() / 2, whole.size() - 1}) {
    check_refused(whole.substr(0, kept), "cut short");
  }
  std::string bad_crc = whole;
  bad_crc[whole.size() - 8] ^= 1;
  check_refused(bad_crc, "CRC");
  check_refused(whole + "tail", "4 stray bytes");
  check_refused(gzip(whole), "gzip once more");
  check_refused(gzip(idx_bytes({1U << 20U, 1024, 1024}, "")), "the limit is 16.0 GiB");
}

TEST_CASE_METHOD(IdxFixture, "inflating stops where the header says that the data ends") {
  check_refused(gzip(three_images + std::string(std::size_t{8} << 20U, '\0')), "longer than its header says");
  CHECK(heard.count("inflating") == 1);
}

TEST_CASE_METHOD(IdxFixture, "images and labels that do not belong together are refused") {
  CHECK_THROWS_WITH(load(three_labels, three_images), has(images) && has(labels) && has("swapped"));
  CHECK_THROWS_WITH(load(three_images, three_images), has(labels) && has("one number per sample"));
  CHECK_THROWS_WITH(load(three_images, idx_bytes({2}, "ab")),
                    labels.string() + " has 2 labels but " + images.string() +
                        " has 3 images: are they from the same split?");
}

TEST_CASE_METHOD(IdxFixture, "Fashion-MNIST's samples equal its files' bytes") {
  const auto real_images = fashion_mnist("t10k-images-idx3-ubyte.gz");
  const auto real_labels = fashion_mnist("t10k-labels-idx1-ubyte.gz");
  if (!real_images || !real_labels) return;
  images = *real_images;
  labels = *real_labels;
  const auto source = open_both();
  REQUIRE(source->info().count == 10000);
  CHECK(to_string(source->info().fields.at(0).type) == "uint8 (28, 28, 1)");
  std::string all_images;
  std::string all_labels;
  for (std::uint64_t id = 0; id < 10000; ++id) {
    const Sample sample = read_sample(*source, id);
    all_images += sample.image;
    all_labels += static_cast<char>(sample.label);
  }
  const std::string raw_images = read_gzip(images);
  const std::string raw_labels = read_gzip(labels);
  CHECK((all_images == raw_images.substr(16)));
  CHECK((all_labels == raw_labels.substr(8)));
  images = dir / "raw-images";
  labels = dir / "raw-labels";
  CHECK(load(raw_images, raw_labels)->info().fingerprint == source->info().fingerprint);
}

}  // namespace
}  // namespace stoker::test
