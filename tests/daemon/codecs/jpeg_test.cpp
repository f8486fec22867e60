#include <hwy/targets.h>

#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/images/jpeg_peers.hpp"

namespace stoker::test {
namespace {

using daemon::Rect;
using daemon::Store;

struct SeekIndexFixture : SourceFixture {
  Store indexes{{"seek", 1, "photos"}};
  common::Draws draws{random_seed()};

  /// The first window makes the index, if the file is large enough for one, and the others use it.
  void check_against_library(const std::string& file) {
    const daemon::jpeg::Frame frame = frame_of(file).value();
    const Array expected = decode_with_library(file).value();
    for (int i = 0; i < 4; ++i) {
      const Rect window =
          i == 1 ? Rect{0, 0, frame.width, frame.height} : random_window(frame.width, frame.height, draws);
      CAPTURE(frame.width, frame.height, i, window.left, window.top, window.width, window.height);
      const bool same = decode_with_own(frame, window, &indexes) == cut(expected, window);
      REQUIRE(same);
    }
  }

  std::string random_file(int largest_side) {
    const auto below = [&](int count) { return static_cast<int>(draws.below(count)); };
    const int sampling = below(4);
    const proto::Shape shape{1 + below(largest_side), 5 + below(largest_side), sampling == 3 ? 1 : 3};
    return encode_jpeg(waves(shape, std::array{0, 6, 40, 200}.at(below(4)), draws.bits()),
                       {.luma_across = sampling == 0 ? 1 : 2,
                        .luma_down = sampling < 2 ? 1 : 2,
                        .restart_interval = below(3) == 0 ? 1U + below(20) : 0U,
                        .quality = std::array{5, 50, 75, 92, 100}.at(below(5)),
                        .fitted_codes = below(2) == 0});
  }

  [[nodiscard]] std::uintmax_t index_bytes() const {
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(cache)) bytes += entry.file_size();
    return bytes;
  }
};

TEST_CASE_METHOD(SeekIndexFixture, "our JPEG decoder gives libjpeg's pixels, with and without an index") {
  for (int i = 0; i < 300; ++i) check_against_library(random_file(i % 5 == 0 ? 400 : 50));
  CHECK(index_bytes() > 5000);
}

TEST_CASE_METHOD(SeekIndexFixture, "our JPEG decoder gives the same pixels on every vector target") {
  const std::int64_t vectors = hwy::SupportedTargets() & ~(HWY_SCALAR | HWY_EMU128);
  for (std::int64_t targets = vectors; targets != 0; targets &= targets - 1) {
    INFO(hwy::TargetName(targets & -targets));
    const std::string file = encode_jpeg(noise({50, 70, 3}, 1));
    const auto shrunk = [&] { return decode_with_own(frame_of(file).value(), {0, 0, 18, 13}, nullptr, 4); };
    const auto best = shrunk();
    hwy::SetSupportedTargetsForTest(targets);
    for (int i = 0; i < 40; ++i) check_against_library(random_file(90));
    CHECK(shrunk() == best);
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST_CASE_METHOD(SeekIndexFixture, "real photos decode as in libjpeg, and their index is under 4% of them") {
  const auto photos = outside_data("photos");
  if (!photos) return;
  std::uintmax_t bytes = 0;
  for (const std::string& file : read_files(*photos)) {
    check_against_library(file);
    bytes += file.size();
  }
  CHECK(index_bytes() > bytes / 100);
  CHECK(index_bytes() < bytes * 4 / 100);
}

TEST_CASE_METHOD(SeekIndexFixture, "with an index, the MCUs far from a window are not read") {
  const std::string file = encode_jpeg(noise({400, 400, 3}, 0));
  daemon::jpeg::Frame frame = frame_of(file).value();
  const Rect corner{300, 300, 50, 50};
  const auto expected = decode_with_own(frame, corner, &indexes);
  REQUIRE(expected);
  // The index is found by the file, which stays whole, while the scan is one with its start wiped.
  std::vector<std::uint8_t> wiped(frame.scan.begin(), frame.scan.end());
  std::replace_if(
      wiped.begin(), wiped.begin() + std::ssize(wiped) / 2,
      [](auto byte) { return byte != 0xff && byte != 0; }, 0x55);
  frame.scan = wiped;
  CHECK(decode_with_own(frame, corner, &indexes) == expected);
  CHECK(decode_with_own(frame, corner) != expected);
}

TEST_CASE_METHOD(SeekIndexFixture, "a file that changes at one byte gets a new index") {
  std::string file = encode_jpeg(noise({300, 300, 3}, 0), {.restart_interval = 2});
  check_against_library(file);
  const std::uintmax_t before = index_bytes();
  file.at(file.find("JFIF") + 9) ^= 1;
  check_against_library(file);
  CHECK(index_bytes() > before);
}

TEST_CASE("unusual JPEGs are left to libjpeg") {
  const Array image = noise({40, 40, 3}, 0);
  CHECK(frame_of(encode_jpeg(image)));
  CHECK_FALSE(frame_of(encode_jpeg(image, {.progressive = true})));
  CHECK_FALSE(frame_of(encode_jpeg(image, {.separate_scans = true})));
  CHECK_FALSE(frame_of(encode_jpeg(image, {.luma_across = 4, .luma_down = 1})));
  CHECK_FALSE(frame_of(encode_jpeg(noise({40, 40, 4}, 0))));
  CHECK_FALSE(frame_of(encode_jpeg(noise({40, 4, 3}, 0))));
}

TEST_CASE_METHOD(SeekIndexFixture,
                 "a JPEG that is damaged below the window goes to libjpeg, and gets no index") {
  const std::string whole = encode_jpeg(noise({300, 300, 3}, 0), {.restart_interval = 19});
  const std::size_t last_marker = whole.rfind("\xff\xd1");
  const std::vector<std::string> damaged{
      whole.substr(0, whole.size() - 2), whole.substr(0, whole.size() - 500) + "\xff\xd9",
      std::string(whole).replace(last_marker, 2, "\xff\xd5"), std::string(whole).insert(last_marker, "ab"),
      std::string(whole).replace(whole.size() - 100, 12,
                                 std::string("\xff\0\xff\0\xff\0\xff\0\xff\0\xff\0", 12))};
  for (const std::string& file : damaged) {
    CHECK_FALSE(decode_with_own(frame_of(file).value(), {0, 0, 10, 10}, &indexes));
    CHECK(run({op("decode_image", "'mode': 'RGBA'")}, file) == decode_with_library(file));
  }
  CHECK(index_bytes() == sizeof(common::CacheFileHeader));
}

TEST_CASE_METHOD(SeekIndexFixture, "damage is found anywhere in a scan that has no restart markers") {
  // No Huffman code consists of ones alone.
  const std::string ones("\xff\0\xff\0\xff\0\xff\0\xff\0\xff\0", 12);
  for (const std::int64_t side : {24, 120, 300}) {
    const std::string whole = encode_jpeg(noise({side, side, 3}, draws.bits()));
    const std::size_t start = whole.find("\xff\xda") + 14;
    const std::size_t end = whole.size() - 2;
    std::vector<std::string> damaged{whole.substr(0, end - 3) + "\xff\xd9"};
    for (std::size_t at = start; at < end - 8; at += (end - start) / 23)
      damaged.push_back(std::string(whole).insert(at, ones));
    for (const std::string& file : damaged)
      CHECK_FALSE(decode_with_own(frame_of(file).value(), {0, 0, 10, 10}, &indexes));
  }
}

TEST_CASE("an invalid Huffman code is damage, even if a valid one follows its leading ones") {
  const std::string block = encode_jpeg(noise({8, 8, 1}, 0));
  const std::string header = block.substr(0, block.find("\xff\xda") + 10);
  const auto decodes = [&](const std::string& scan) {
    const std::string file = header + scan + "\xff\xd9";
    return decode_with_own(frame_of(file).value(), {0, 0, 8, 8}, nullptr).has_value();
  };
  // Both scans have one AC coefficient with a code of 16 bits. The second has seven more ones before it.
  CHECK(decodes("\x3f\xe0\xa0\x15"));
  CHECK_FALSE(decodes({"\x3f\xff\0\xc1\x40\x2b", 6}));
}

}  // namespace
}  // namespace stoker::test
