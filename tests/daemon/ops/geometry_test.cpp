#include <algorithm>
#include <cmath>
#include <set>

#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/images/instruction_sets.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

using proto::concat;
using proto::DType;

Array row(const std::vector<std::uint8_t>& levels) { return Array::levels({1, std::ssize(levels)}, levels); }

/// An op that suits an image of this shape, and whose result does not depend on its draws.
std::string any_op(const proto::Shape& shape, bool& planar, common::Draws& draws) {
  const auto pick = [&](const std::vector<std::string>& words) { return words[draws.below(words.size())]; };
  const std::string size = concat("'size': [", 1 + draws.below(40), ", ", 1 + draws.below(40), "]");
  const std::int64_t height = shape[planar ? 1 : 0];
  const std::int64_t width = shape[planar ? 2 : 1];
  const std::int64_t channels = shape.rank() == 2 ? 1 : shape[planar ? 0 : 2];
  switch (draws.below(9)) {
    case 0:
      return op("center_crop", size);
    case 1:
      return op("random_flip", "'p': 1");
    case 2:
      return op("random_crop",
                concat("'size': [", height + 6, ", ", width + 4,
                       "], 'padding': [1, 2, 3, 4], 'fill': ", draws.below(2) * 9,
                       ", 'padding_mode': ", pick({"'constant'", "'edge'", "'reflect'", "'symmetric'"})));
    case 3:
      return op("normalize",
                channels == 3 ? "'mean': [0.1, 0.2, 0.3], 'std': 0.01" : "'mean': 0.1, 'std': 0.01");
    case 4:
      return op("cast", "'dtype': " + pick({"'uint8'", "'uint16'", "'float16'", "'float32'", "'int64'"}));
    case 5:
      planar = draws.below(2) == 0;
      return op("layout", planar ? "'order': 'CHW'" : "'order': 'HWC'");
    case 6:
      planar = false;
      return op("reshape", concat("'shape': [", width, ", -1, ", channels, "]"));
    default:
      return op("resize", size + ", 'interpolation': " + pick({"'nearest'", "'bilinear'", "'bicubic'"}));
  }
}

/// Runs one op by itself on an image that may be CHW, which a new chain cannot be told.
Array run_alone(const std::string& one, const Array& input, bool planar) {
  if (!planar || one.find("reshape") != std::string::npos) return run({one}, input);
  Array interleaved{input.dtype, {input.shape[1], input.shape[2], input.shape[0]}, {}};
  const std::size_t bytes = size_of(input.dtype);
  const std::size_t plane = input.bytes.size() / input.shape[0];
  for (std::size_t pixel = 0; pixel < plane; pixel += bytes) {
    for (std::size_t at = pixel; at < input.bytes.size(); at += plane)
      interleaved.bytes.append(input.bytes, at, bytes);
  }
  const Array result = run({one}, interleaved);
  return one.find("layout") != std::string::npos ? result : run({op("layout", "'order': 'CHW'")}, result);
}

TEST_CASE("resize and center_crop stay within a level of Pillow on photos") {
  const auto photos = outside_data("photos");
  if (!photos) return;
  const std::vector<std::string> files = read_files(*photos);
  const Ops ops{op("decode_image"), op("resize", "'size': 256"), op("center_crop", "'size': 224")};
  const auto expected = pillow(ops, files);
  if (!expected) return;
  const Difference gap = difference(ops, files, *expected);
  CHECK(gap.share_within_one >= 0.999);
  CHECK(gap.worst <= 2);
}

TEST_CASE("every filter follows Pillow, growing and shrinking, in colour and in grey") {
  common::Draws draws(random_seed());
  std::vector<std::string> files{encode_png(noise({1, 1, 3}, 1)), encode_png(noise({3000, 40, 3}, 1))};
  for (int i = 0; i < 20; ++i) {
    files.push_back(encode_png(noise(
        {1 + static_cast<int>(draws.below(200)), 1 + static_cast<int>(draws.below(200)), 3}, draws.bits())));
  }
  for (const std::string filter : {"nearest", "bilinear", "bicubic"}) {
    for (const char* mode : {"'mode': 'RGB'", "'mode': 'L'"}) {
      const Ops ops{op("decode_image", mode),
                    op("resize", "'size': [45, 70], 'interpolation': '" + filter + "'"),
                    op("random_flip", "'p': 1"), op("center_crop", "'size': 51")};
      const auto expected = pillow(ops, files);
      if (!expected) return;
      const Difference gap = difference(ops, files, *expected);
      CAPTURE(filter, mode);
      CHECK(gap.share_within_one >= 0.999);
      CHECK(gap.worst <= (filter == "nearest" ? 0 : 2));
    }
  }
}

TEST_CASE("transparent pixels do not bleed into their neighbours") {
  const std::vector files{encode_png(noise({40, 40, 4}, 1)), encode_png(noise({40, 40, 2}, 1))};
  // Halving and doubling have exact weights, but at the edges, which the crop removes.
  const Ops ops{op("decode_image", "'mode': 'unchanged'"), op("resize", "'size': [20, 80]"),
                op("center_crop", "'size': 16")};
  const auto expected = pillow(ops, files);
  if (expected) CHECK(difference(ops, files, *expected).worst == 0);
}

TEST_CASE("a one-pixel checkerboard shrinks to Pillow's grey") {
  Array board = noise({700, 700, 1}, 0);
  for (std::size_t i = 0; i < board.bytes.size(); ++i)
    board.bytes[i] = static_cast<char>((i + i / 700) % 2 * 255);
  const std::vector files{encode_png(board)};
  const Ops ops{op("decode_image"), op("resize", "'size': 256")};
  const auto expected = pillow(ops, files);
  if (expected) CHECK(difference(ops, files, *expected).worst <= 1);
}

TEST_CASE("Inception's input is 299 by 299 by 3 floats from -1 to 1") {
  const Ops ops{op("decode_image"), op("resize", "'size': 342"), op("center_crop", "'size': 299"),
                op("normalize", "'mean': 0.5, 'std': 0.5")};
  CHECK(compile(ops).output() == proto::FieldType{proto::FieldKind::tensor, DType::float32, {299, 299, 3}});
  const std::vector files{encode_jpeg(noise({375, 500, 3}, random_seed()))};
  const auto [lowest, highest] = std::ranges::minmax(run(ops, files[0]).values<float>());
  CHECK((lowest >= -1 && lowest < -0.5 && highest > 0.5 && highest <= 1));
  const auto expected = pillow(ops, files);
  if (expected) CHECK(difference(ops, files, *expected).worst < 2.01 / 127.5);
}

TEST_CASE("a fused chain equals its ops run one by one") {
  common::Draws draws(random_seed());
  for (int trial = 0; trial < 2000; ++trial) {
    const bool encoded = trial % 3 == 0;
    const std::int64_t channels = encoded ? 3 : 1 + static_cast<int>(draws.below(5));
    Array input =
        noise({1 + static_cast<int>(draws.below(50)), 1 + static_cast<int>(draws.below(50)), channels},
              draws.bits());
    if (channels == 1 && trial % 2 == 0) input.shape = {input.shape[0], input.shape[1]};
    Ops ops;
    Array expected = input;
    if (encoded) {
      input = as_sample(encode_jpeg(input));
      ops.push_back(op("decode_image", trial % 2 == 0 ? "" : "'mode': 'L'"));
      expected = run(ops, input);
    }
    bool planar = false;
    for (std::uint64_t left = 1 + draws.below(6); left > 0; --left) {
      const bool was_planar = planar;
      ops.push_back(any_op(expected.shape, planar, draws));
      expected = run_alone(ops.back(), expected, was_planar);
    }
    CAPTURE(input, ops);
    daemon::Chain chain = compile(ops, {proto::FieldKind::tensor, input.dtype, input.shape});
    REQUIRE(run(chain, input, 0) == expected);
    REQUIRE(run(chain, input, 1) == expected);
  }
}

TEST_CASE("every Highway target gives the same bytes") {
  const std::uint64_t seed = random_seed();
  const std::string file = encode_jpeg(noise({301, 402, 3}, seed));
  const std::string normalize =
      op("normalize", "'mean': [0.485, 0.456, 0.406], 'std': [0.229, 0.224, 0.225]");
  const std::string planes = op("layout", "'order': 'CHW'");
  const auto results = [&] {
    std::vector<Array> all;
    for (const int size : {7, 33, 61, 128, 224, 403}) {
      for (const char* filter : {"'bilinear'", "'bicubic'"}) {
        for (const Ops& ending : {Ops{}, Ops{planes}, Ops{normalize}, Ops{normalize, planes}}) {
          Ops ops{op("decode_image"),
                  op("random_resized_crop", concat("'size': ", size, ", 'interpolation': ", filter)),
                  op("random_flip")};
          ops.insert(ops.end(), ending.begin(), ending.end());
          all.push_back(run(ops, file, common::derive(seed, all.size())));
        }
      }
    }
    for (const std::string& step : {
             op("resize", "'size': [40, 90], 'interpolation': 'lanczos', 'exact': true"),
             op("resize", "'size': [40, 90], 'interpolation': 'bicubic', 'antialias': false"),
             op("random_affine", "'degrees': 30, 'shear': 9, 'interpolation': 'bilinear'"),
             op("color_jitter", "'brightness': 0.4, 'contrast': 0.4, 'saturation': 0.4, 'hue': 0.2"),
             op("gaussian_blur", "'kernel_size': 23"),
             op("rand_augment", "'num_ops': 20"),
             op("rand_augment", "'config': 'rand-n9-m5-p1-t3aw'"),
         }) {
      for (const char* mode : {"'mode': 'RGB'", "'mode': 'L'"})
        all.push_back(run({op("decode_image", mode), op("resize", "'size': 67"), step}, file,
                          common::derive(seed, all.size())));
    }
    return all;
  };
  require_same_on_every_target(results);
}

TEST_CASE("wide values are resized as uint8 ones are, without losing precision") {
  const Array image = noise({31, 45, 3}, random_seed());
  const std::string resize = op("resize", "'size': [50, 20]");
  const auto levels = run({resize}, image).values<std::uint8_t>();
  const auto floats = run({op("cast", "'dtype': 'float32'"), resize}, image).values<float>();
  CHECK(std::ranges::equal(levels, floats, [](float a, float b) { return std::abs(a - b) < 1.1; }));
  CHECK(
      run({op("resize", "'size': [1, 4]")}, Array::of<std::uint16_t>(DType::uint16, {1, 2}, {1000, 65535})) ==
      Array::of<std::uint16_t>(DType::uint16, {1, 4}, {1000, 17134, 49401, 65535}));
}

TEST_CASE("resize rounds its sides as torchvision does") {
  const auto shape = [](const char* options) {
    return to_string(run({op("resize", options)}, noise({30, 47}, 0)).shape);
  };
  CHECK(shape("'size': 20") == "(20, 31)");
  CHECK(shape("'size': [20]") == "(20, 31)");
  CHECK(shape("'size': 20, 'max_size': 25") == "(16, 25)");
  CHECK(shape("'max_size': 25") == "(15, 25)");
}

TEST_CASE("center_crop rounds half to even and pads with zero") {
  CHECK(run({op("center_crop", "'size': [1, 2]")}, row({1, 2, 3})) == row({1, 2}));
  CHECK(run({op("center_crop", "'size': [1, 2]")}, row({1, 2, 3, 4, 5})) == row({3, 4}));
  CHECK(run({op("center_crop", "'size': [1, 5]")}, row({1, 2})) == row({0, 1, 2, 0, 0}));
}

TEST_CASE("random_crop pads as NumPy does") {
  const auto padded = [](const std::string& options) {
    return run({op("random_crop", "'size': [1, 9], 'padding': [4, 0, 2, 0], " + options)}, row({1, 2, 3}));
  };
  CHECK(padded("'fill': 7") == row({7, 7, 7, 7, 1, 2, 3, 7, 7}));
  CHECK(padded("'padding_mode': 'edge'") == row({1, 1, 1, 1, 1, 2, 3, 3, 3}));
  CHECK(padded("'padding_mode': 'reflect'") == row({1, 2, 3, 2, 1, 2, 3, 2, 1}));
  CHECK(padded("'padding_mode': 'symmetric'") == row({3, 3, 2, 1, 1, 2, 3, 3, 2}));
  CHECK(run({op("random_crop", "'size': [1, 2], 'padding': [1, 0, 0, 0], 'fill': [7, 8]")},
            Array::levels({1, 1, 2}, {1, 2})) == Array::levels({1, 2, 2}, {7, 8, 1, 2}));
}

TEST_CASE("random ops reach all their outcomes and no other") {
  const auto outcomes = [](const std::string& one) {
    std::set<std::string> seen;
    for (std::uint64_t seed = 0; seed < 200; ++seed)
      seen.insert(run({one}, row({'a', 'b', 'c'}), seed).bytes);
    return seen;
  };
  using Seen = std::set<std::string>;
  CHECK(outcomes(op("random_flip")) == Seen{"abc", "cba"});
  CHECK(outcomes(op("random_flip", "'p': 0")) == Seen{"abc"});
  CHECK(outcomes(op("random_crop", "'size': [1, 2]")) == Seen{"ab", "bc"});
  CHECK(outcomes(op("random_crop", "'size': [1, 4], 'pad_if_needed': true, 'fill': 46")) ==
        Seen{".abc", "abc."});
  CHECK(outcomes(op("random_resized_crop", "'size': [1, 2], 'scale': [0.66, 0.67], 'ratio': [2, 2]")) ==
        Seen{"ab", "bc"});
  // No square has this area, so the central one is taken.
  CHECK(outcomes(op("random_resized_crop", "'size': [1, 2], 'scale': [1, 1], 'ratio': [1, 1]")) ==
        Seen{"bb"});
}

}  // namespace
}  // namespace stoker::test
