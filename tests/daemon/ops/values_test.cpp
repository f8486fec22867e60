#include <cmath>
#include <limits>

#include "common/errors.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/harness.hpp"

namespace stoker::test {
namespace {

using proto::DType;
using proto::FieldKind;
using proto::kVaries;

std::string cast(std::string_view dtype) { return op("cast", proto::concat("'dtype': '", dtype, "'")); }

template <class T>
std::vector<T> cast_floats(std::string_view dtype, const std::vector<float>& values) {
  return run({cast(dtype)}, Array::of(DType::float32, {std::ssize(values)}, values)).values<T>();
}

TEST_CASE("an empty chain copies its input") {
  CHECK(compile({}).output() == proto::FieldType::of_bytes());
  CHECK(run({}, std::string("any bytes")).bytes == "any bytes");
  CHECK(run({}, std::string()).bytes.empty());
  const Array label = Array::of<std::int64_t>(DType::int64, {}, {7});
  CHECK(run({}, label) == label);
}

TEST_CASE("normalize has the bits of the plain formula for every level, in both layouts") {
  const std::vector mean{0.F, 0.456F, 0.406F};
  const std::vector deviation{1.F, 0.224F, 0.225F};
  std::vector<std::uint8_t> levels;
  std::vector<float> interleaved;
  std::vector<float> planes(256 * 3);
  for (int level = 0; level < 256; ++level) {
    for (int c = 0; c < 3; ++c) {
      levels.push_back(level);
      interleaved.push_back((static_cast<float>(level) / 255.F - mean[c]) / deviation[c]);
      planes[c * 256 + level] = interleaved.back();
    }
  }
  const Array image = Array::levels({1, 256, 3}, levels);
  const std::string normalize = op("normalize", "'mean': [0, 0.456, 0.406], 'std': [1, 0.224, 0.225]");
  const std::string planar = op("layout", "'order': 'CHW'");
  const std::string flip = op("random_flip", "'p': 1");
  CHECK(run({normalize}, image).values<float>() == interleaved);
  CHECK(run({normalize, planar}, image).values<float>() == planes);
  CHECK(run({flip, normalize, planar}, run({flip}, image)).values<float>() == planes);
}

TEST_CASE("normalize scales integers by their largest value, and floats not at all") {
  const Ops ops{op("normalize", "'mean': 0.5, 'std': 0.5")};
  CHECK(run(ops, Array::of<std::uint16_t>(DType::uint16, {1, 2}, {0, 65535})).values<float>() ==
        std::vector{-1.F, 1.F});
  CHECK(run(ops, Array::of<double>(DType::float64, {2}, {0, 3})).values<float>() == std::vector{-1.F, 5.F});
}

TEST_CASE("16-bit floats round to nearest and ties to even") {
  using Bits = std::vector<std::uint16_t>;
  CHECK(cast_floats<std::uint16_t>("float16", {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1.01p-11, -2, 65519, 65520,
                                               0x1p-25, 0x3p-25, -0.F, NAN}) ==
        Bits{0x3c00, 0x3c02, 0x3c01, 0xc000, 0x7bff, 0x7c00, 0, 2, 0x8000, 0x7e00});
  CHECK(cast_floats<std::uint16_t>("bfloat16", {1 + 0x1p-8, 1 + 0x3p-8, 0x1.ffp127, -INFINITY, NAN}) ==
        Bits{0x3f80, 0x3f82, 0x7f80, 0xff80, 0x7fc0});
}

TEST_CASE("every 16-bit float survives a trip through float32") {
  for (const auto& [dtype, infinity] : {std::pair{DType::float16, 0x7c00}, {DType::bfloat16, 0x7f80}}) {
    std::vector<std::uint16_t> all;
    for (int bits = 0; bits <= 0xffff; ++bits) {
      if ((bits & 0x7fff) <= infinity) all.push_back(bits);
    }
    const Array values = Array::of(dtype, {std::ssize(all)}, all);
    CHECK(run({cast("float32"), cast(name(dtype))}, values) == values);
  }
}

TEST_CASE("a cast from float to integer truncates and saturates") {
  using Limits = std::numeric_limits<std::int64_t>;
  CHECK(cast_floats<std::uint8_t>("uint8", {-5, 1.9, 300, NAN}) == std::vector<std::uint8_t>{0, 1, 255, 0});
  CHECK(cast_floats<std::int64_t>("int64", {-1e30, -1.9, 0x1p63}) ==
        std::vector<std::int64_t>{Limits::min(), -1, Limits::max()});
}

TEST_CASE("a cast goes from every dtype to every other") {
  const Array bits = Array::levels({3}, {0, 1, 1});
  for (const std::string_view from : proto::kDTypeNames) {
    for (const std::string_view to : proto::kDTypeNames) {
      CHECK(run({cast(to), cast("uint8")}, run({cast(from)}, bits)) == bits);
    }
  }
}

TEST_CASE("layout and reshape move values as NumPy does") {
  const Array image = Array::levels({1, 3, 2}, {1, 2, 3, 4, 5, 6});
  const std::string planar = op("layout", "'order': 'CHW'");
  CHECK(run({planar}, image) == Array::levels({2, 1, 3}, {1, 3, 5, 2, 4, 6}));
  CHECK(run({planar, op("layout", "'order': 'HWC'")}, image) == image);
  CHECK(run({planar, op("reshape", "'shape': [-1]")}, image) == Array::levels({6}, {1, 3, 5, 2, 4, 6}));
  CHECK(run({op("reshape", "'shape': [2, -1]"), op("random_flip", "'p': 1"), planar}, image.bytes) ==
        Array::levels({1, 2, 3}, {3, 2, 1, 6, 5, 4}));
}

TEST_CASE("the output type has all that is known at open") {
  const auto output = [](const Ops& ops) { return compile(ops).output(); };
  const std::string unchanged = op("decode_image", "'mode': 'unchanged'");
  using Type = proto::FieldType;
  CHECK(output({op("decode_image"), op("resize", "'size': 8")}) ==
        Type{FieldKind::tensor, DType::uint8, {kVaries, kVaries, 3}});
  CHECK(output({unchanged, op("center_crop", "'size': 8")}) == Type{FieldKind::tensor, {}, {8, 8, kVaries}});
  CHECK(output({op("decode_image"), op("layout", "'order': 'CHW'"), op("resize", "'size': [4, 5]"),
                cast("bfloat16")}) == Type{FieldKind::tensor, DType::bfloat16, {3, 4, 5}});
}

TEST_CASE("a bad option is refused by the names of its op and itself") {
  const std::vector<std::array<std::string, 3>> cases{
      {"resize", "", "size"},
      {"resize", "'sise': 3", "sise"},
      {"resize", "'size': [1, 2, 3]", "size"},
      {"resize", "'size': 100000", "size"},
      {"resize", "'size': 8, 'max_size': 8", "max_size"},
      {"resize", "'size': [8, 8], 'max_size': 9", "max_size"},
      {"resize", "'size': 8, 'antialias': false, 'exact': true", "antialias"},
      {"resize", "'size': 8, 'interpolation': 'spline'", "interpolation"},
      {"center_crop", "'size': 0", "size"},
      {"random_crop", "'size': 29", "size"},
      {"random_crop", "'size': 8, 'padding': [1, 2, 3]", "padding"},
      {"random_crop", "'size': 8, 'fill': [1, 2]", "fill"},
      {"random_crop", "'size': 8, 'padding_mode': 'wrap'", "padding_mode"},
      {"random_resized_crop", "'size': 8, 'scale': [1, 0.5]", "scale"},
      {"random_resized_crop", "'size': 8, 'ratio': [0, 1]", "ratio"},
      {"random_flip", "'p': 2", "p must"},
      {"normalize", "'mean': [0, 0, 0], 'std': 1", "mean"},
      {"normalize", "'mean': 0, 'std': 0", "std"},
      {"cast", "'dtype': 'complex64'", "dtype"},
      {"layout", "'order': 'NCHW'", "order"},
      {"reshape", "'shape': [-1, -1]", "shape must"},
      {"reshape", "'shape': [5, -1]", "shape must"},
      {"decode_image", "'mode': 'BGR'", "mode"},
  };
  for (const auto& [name, options, option] : cases) {
    const Ops ops{op(name, options)};
    const proto::FieldType digit{FieldKind::tensor, DType::uint8, {28, 28, 1}};
    CHECK_THROWS_AS(compile(ops, digit), proto::BadSpec);
    CHECK_THROWS_WITH(compile(ops, digit), has(name + ": ") && has(option));
  }
}

TEST_CASE("an op that is unknown or misplaced is refused at open") {
  CHECK_THROWS_WITH(compile({op("sharpen")}), has("sharpen") && has("random_flip"));
  CHECK_THROWS_WITH(compile({op("resize", "'size': 8")}),
                    has("put decode_image or another decoder before it"));
  CHECK_THROWS_WITH(compile({op("decode_image"), op("decode_image")}), has("decode_image takes"));
}

TEST_CASE("what only a sample can show is a bad sample") {
  const std::vector<std::pair<std::string, proto::Shape>> cases{
      {op("random_crop", "'size': 8"), {4, 9, 3}},
      {op("random_crop", "'size': 2, 'padding': 1, 'fill': [1, 2]"), {4, 9, 3}},
      {op("normalize", "'mean': [0, 0, 0], 'std': 1"), {4, 4, 1}},
      {op("reshape", "'shape': [5, -1]"), {4, 4, 1}},
      {op("resize", "'size': 8"), {0, 4, 1}},
      {op("resize", "'size': 1000"), {1, 1000, 1}},
  };
  for (const auto& [one, shape] : cases) {
    daemon::Chain chain = compile({one}, {FieldKind::tensor, {}, {kVaries, kVaries, kVaries}});
    const Array sample = noise(shape, 0);
    CHECK_THROWS_AS(run(chain, sample), common::BadSample);
  }
}

}  // namespace
}  // namespace stoker::test
