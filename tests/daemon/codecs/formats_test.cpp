#include <algorithm>

#include "common/errors.hpp"
#include "daemon/codecs/image/image_decoder.hpp"
#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/images/jpeg_peers.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

using namespace std::string_literals;
using proto::DType;

Ops decode(const std::string& mode = "RGB") { return {op("decode_image", "'mode': '" + mode + "'")}; }

/// Whether random windows of the file have the pixels that they have in a full decode.
bool windows_agree(const std::string& file, common::Draws& draws, int tries) {
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size());
  daemon::ImageDecoder full;
  daemon::ImageDecoder partial;
  const daemon::ImageInfo info = full.open(bytes, daemon::ImageMode::rgba, false);
  const daemon::Raster whole = full.decode({0, 0, info.width, info.height});
  for (int i = 0; i < tries; ++i) {
    const daemon::Rect window = random_window(info.width, info.height, draws);
    partial.open(bytes, daemon::ImageMode::rgba, false);
    const daemon::Raster part = partial.decode(window);
    for (std::int64_t y = 0; y < window.height; ++y) {
      if (std::equal(part.at(0, y), part.at(window.width, y), whole.from(window).at(0, y))) continue;
      UNSCOPED_INFO(proto::concat("row ", y, " of ", window.width, 'x', window.height, '+', window.left, '+',
                                  window.top, " in ", info.width, 'x', info.height));
      return false;
    }
  }
  return true;
}

std::string complaint(const Ops& ops, const std::string& file) {
  try {
    run(ops, file);
  } catch (const common::BadSample& error) {
    return error.what();
  }
  return {};
}

TEST_CASE("a crop-only decode equals the crop of a full decode at every subsampling") {
  common::Draws draws(random_seed());
  for (const auto& [across, down] :
       {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}, {3, 1}}) {
    for (int kind = 0; kind < 30; ++kind) {
      const std::int64_t channels = kind % 5 == 4 ? 1 : 3;
      const proto::Shape shape{1 + static_cast<int>(draws.below(100)), 1 + static_cast<int>(draws.below(100)),
                               channels};
      const JpegOptions options{across, down, kind % 5 == 1, kind % 5 == 2, false, kind % 5 == 3 ? 3U : 0U};
      CAPTURE(across, down, kind);
      REQUIRE(windows_agree(encode_jpeg(noise(shape, draws.bits()), options), draws, 30));
    }
  }
}

TEST_CASE("a crop-only decode equals the crop of a full decode on photos") {
  const auto photos = outside_data("photos");
  if (!photos) return;
  common::Draws draws(random_seed());
  for (const std::string& file : read_files(*photos)) REQUIRE(windows_agree(file, draws, 2));
}

TEST_CASE("colour, grey, CMYK and YCCK JPEGs have Pillow's values in every mode") {
  const std::uint64_t seed = random_seed();
  const std::vector files{encode_jpeg(noise({33, 47, 3}, seed)), encode_jpeg(noise({33, 47, 1}, seed)),
                          encode_jpeg(noise({33, 47, 4}, seed), {1, 1}),
                          encode_jpeg(noise({33, 47, 4}, seed), {.ycck = true})};
  for (const char* mode : {"RGB", "L", "RGBA"}) {
    const auto expected = pillow(decode(mode), files);
    if (!expected) return;
    CAPTURE(mode);
    CHECK(difference(decode(mode), files, *expected).worst == 0);
  }
}

TEST_CASE("files that other tools wrote have Pillow's values") {
  for (const char* format : {"formats/jpeg", "formats/png", "formats/webp"}) {
    const auto folder = outside_data(format);
    if (!folder) return;
    std::vector<std::string> files = read_files(*folder);
    CHECK(std::erase_if(files, [](const std::string& file) { return !complaint(decode(), file).empty(); }) ==
          (folder->filename() == "jpeg" ? 2 : 0));  // The 12-bit one and the lossless one.
    // Pillow clips 16-bit grey where it should scale it.
    std::erase_if(files, [](const std::string& file) {
      return file.substr(1, 3) == "PNG" && file[24] == 16 && file[25] == 0;
    });
    const auto expected = pillow(decode(), files);
    if (!expected) return;
    CAPTURE(format);
    CHECK(difference(decode(), files, *expected).worst == 0);
    for (const std::string& file : files) CHECK(complaint(decode("unchanged"), file).empty());
  }
}

TEST_CASE("a cut JPEG is refused whatever the crop, unless it lacks only its end marker") {
  const Array image = noise({64, 64, 3}, 1);
  const Ops cropped{op("decode_image"), op("center_crop", "'size': 2")};
  for (const JpegOptions& options :
       {JpegOptions{}, {.progressive = true}, {.separate_scans = true}, {.restart_interval = 2}}) {
    const std::string file = encode_jpeg(image, options);
    CHECK(run(cropped, file.substr(0, file.size() - 2)) == run(cropped, file));
    CHECK(run(cropped, file + "trailing bytes") == run(cropped, file));
    daemon::Chain chain = compile(cropped);
    for (std::size_t size = 3; size < file.size() - 4; ++size) {
      CAPTURE(size, file.size());
      REQUIRE_THROWS_WITH(run(chain, as_sample(file.substr(0, size))), has("cut short"));
    }
    CHECK(run(chain, as_sample(file)) == run(cropped, file));
  }
}

TEST_CASE("a JPEG does not borrow the tables of the one before") {
  const std::string file = encode_jpeg(noise({16, 16, 1}, 1));
  std::string without_tables = file;
  without_tables[file.find("\xff\xdb") + 1] = '\xfe';
  daemon::Chain chain = compile(decode());
  run(chain, as_sample(file));
  CHECK_THROWS_AS(run(chain, as_sample(without_tables)), common::BadSample);
}

TEST_CASE("a file that cannot be decoded is called what it is") {
  const std::string jpeg = encode_jpeg(noise({16, 16, 3}, 1));
  const auto with_frame = [&](std::size_t at, const std::string& bytes) {
    return std::string(jpeg).replace(jpeg.find("\xff\xc0") + at, bytes.size(), bytes);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"\n<!DOCTYPE html>", "HTML"},
      {"\0\0\0\x1c"s + "ftypavif", "AVIF"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS"},
      {"hello", "starts with \"hello\""},
      {with_frame(4, "\x0c"), "12-bit JPEG"},
      {with_frame(1, "\xc3"), "lossless JPEG"},
      {with_frame(5, "\xf0\x01\xf0\x01"), "over the limit"},
      {encode_png(noise({16, 16, 3}, 1)).substr(0, 400), "cut short"},
      {encode_webp({noise({16, 16, 4}, 1)}).substr(0, 400), "cut short"},
  };
  for (const auto& [file, words] : cases) CHECK_THAT(complaint(decode(), file), has(words));
}

TEST_CASE("a damaged file gives an image or a bad sample, and the chain goes on") {
  common::Draws draws(random_seed());
  const Ops ops{op("decode_image", "'exif': true"), op("center_crop", "'size': 16")};
  const std::string exif = exif_with_orientation(6, false);
  daemon::Chain chain = compile(ops);
  for (const std::string& file :
       {encode_jpeg(noise({24, 20, 3}, 1), {.exif = exif}), encode_png(noise({24, 20, 3}, 1), {.exif = exif}),
        encode_webp({noise({24, 20, 4}, 1)}, exif)}) {
    for (int i = 0; i < 200; ++i) {
      std::string damaged = file;
      damaged[draws.below(file.size())] = static_cast<char>(draws.bits());
      try {
        run(chain, as_sample(damaged));
      } catch (const common::BadSample&) {
        CHECK(run(chain, as_sample(file)) == run(ops, file));
      }
    }
  }
}

TEST_CASE("a 16-bit PNG gives its high bytes, or its exact values when unchanged") {
  const Array image = Array::of<std::uint16_t>(DType::uint16, {1, 4, 1}, {0, 256, 32768, 65535});
  CHECK(run(decode("L"), encode_png(image)) == Array::levels({1, 4, 1}, {0, 1, 128, 255}));
  CHECK(run(decode("unchanged"), encode_png(image)) == image);
}

TEST_CASE("a palette PNG with transparency gives its colours, or indices that are never blended") {
  const Array indices = Array::levels({1, 2, 1}, {2, 0});
  const std::string file = encode_png(indices, {{1, 2, 3, 4, 5, 6, 7, 8, 9}, {0, 128}});
  CHECK(run(decode(), file) == Array::levels({1, 2, 3}, {7, 8, 9, 1, 2, 3}));
  CHECK(run(decode("RGBA"), file) == Array::levels({1, 2, 4}, {7, 8, 9, 255, 1, 2, 3, 0}));
  CHECK(run(decode("unchanged"), file) == indices);
  CHECK(run({decode("unchanged")[0], op("resize", "'size': [1, 6]")}, file) ==
        Array::levels({1, 6, 1}, {2, 2, 2, 0, 0, 0}));
}

TEST_CASE("an unchanged PNG keeps its number of channels") {
  for (std::int64_t channels = 1; channels <= 4; ++channels) {
    const Array image = noise({5, 7, channels}, 1);
    CHECK(run(decode("unchanged"), encode_png(image)) == image);
  }
}

TEST_CASE("an animated WebP gives its first frame") {
  Array first = noise({6, 9, 4}, 1);
  // The encoder drops the colour of a pixel that is fully transparent.
  for (char& level : first.bytes) level |= 1;
  CHECK(run(decode("RGBA"), encode_webp({first, noise({6, 9, 4}, 2)})) == first);
}

TEST_CASE("EXIF orientation is applied before cropping, and only when asked for") {
  const Array image = noise({21, 34, 3}, random_seed());
  std::vector<std::string> files;
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = exif_with_orientation(orientation, orientation % 2 == 0);
    files.push_back(encode_png(image, {.exif = exif}));
    CHECK(run(decode(), files.back()) == image);
    files.push_back(encode_jpeg(image, {.exif = exif}));
    files.push_back(encode_webp({noise({21, 34, 4}, 1)}, exif));
  }
  const Ops ops{op("decode_image", "'exif': true"), op("center_crop", "'size': 11")};
  const auto expected = pillow(ops, files);
  if (expected) CHECK(difference(ops, files, *expected).worst == 0);
}

TEST_CASE("broken EXIF is ignored") {
  const Array image = noise({8, 16, 3}, 1);
  for (const std::string& exif : {"nonsense"s, "II*\0\xff\xff\xff\xff"s, exif_with_orientation(9, true),
                                  exif_with_orientation(6, false).substr(0, 17)}) {
    CHECK(run({op("decode_image", "'exif': true")}, encode_jpeg(image, {.exif = exif})) ==
          run(decode(), encode_jpeg(image)));
  }
}

}  // namespace
}  // namespace stoker::test
