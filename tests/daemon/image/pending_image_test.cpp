#include <algorithm>
#include <utility>

#include "common/errors.hpp"
#include "daemon/pipeline/registry.hpp"
#include "proto/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

using daemon::SampleBuilder;

/// Stands for an op that the registry lacks.
using Edit = std::function<void(daemon::PendingImage&)>;

/// Runs the ops `before`, then `edit`, then the ops `after`, all on one sample builder as a chain does.
class EditedChain {
 public:
  EditedChain(const Ops& before, const Ops& after, const Array& input, bool frame_axis = false)
      : input_(input), frame_axis_(frame_axis) {
    daemon::OpSignature signature{
        .type = {proto::FieldKind::tensor, input.dtype, input.shape}, .frame_axis = frame_axis, .op = "test"};
    for (const auto& [ops, compiled] : {std::pair{&before, &before_}, {&after, &after_}}) {
      for (const std::string& text : *ops) {
        const proto::Document options = proto::Document::parse(text);
        const daemon::OpDefinition& definition = *daemon::find_op(options);
        compiled->push_back(definition.compile(definition.read(options), signature));
      }
    }
  }

  Array operator()(const Edit& edit) {
    common::Draws draws(0);
    sample_.start({input_.dtype, input_.shape, reinterpret_cast<const std::byte*>(input_.bytes.data())},
                  frame_axis_);
    for (const daemon::Op& each : before_) each(sample_, draws);
    edit(sample_.image());
    for (const daemon::Op& each : after_) each(sample_, draws);
    Array result{sample_.dtype(), sample_.shape(), std::string(sample_.shape().bytes(sample_.dtype()), 0)};
    sample_.write(reinterpret_cast<std::byte*>(result.bytes.data()));
    return result;
  }

 private:
  const Array& input_;
  bool frame_axis_;
  std::vector<daemon::Op> before_;
  std::vector<daemon::Op> after_;
  SampleBuilder sample_;
};

/// Chains that take each path of the renderer, and keep an image uint8 and HWC.
std::vector<Ops> chains_before() {
  return {
      {},
      {op("random_flip", "'p': 1")},
      {op("resize", "'size': [19, 23]")},
      {op("center_crop", "'size': 40")},
      {op("cast", "'dtype': 'float32'"), op("resize", "'size': [19, 23]"), op("cast", "'dtype': 'uint8'")}};
}

std::vector<Ops> chains_after() {
  const std::string normalize = op("normalize", "'mean': [0.1, 0.2, 0.3], 'std': 0.5");
  const std::string planes = op("layout", "'order': 'CHW'");
  return {{},
          {planes},
          {normalize},
          {normalize, planes},
          {op("resize", "'size': [11, 9]")},
          {op("center_crop", "'size': 50"), planes}};
}

Array frame_of(const Array& video, std::int64_t index) {
  const std::size_t bytes = video.bytes.size() / video.shape[0];
  return {video.dtype, proto::Shape(video.shape.dims().subspan(1)), video.bytes.substr(index * bytes, bytes)};
}

std::uint8_t brighten(std::int64_t channel, std::uint8_t level, int amount) {
  return static_cast<std::uint8_t>(std::min<std::int64_t>(level + amount * (channel + 1), 255));
}

TEST_CASE("a lookup table equals a plain loop, wherever it stands and however it changes between samples") {
  const Array image = noise({30, 37, 3}, random_seed());
  for (const Ops& before : chains_before()) {
    for (const Ops& after : chains_after()) {
      EditedChain chain(before, after, image);
      for (const int amount : {7, 31, 0}) {
        Array expected = run(before, image);
        for (std::int64_t i = 0; i < std::ssize(expected.bytes); ++i) {
          char& level = expected.bytes[i];
          level = static_cast<char>(brighten(i % 3, static_cast<std::uint8_t>(level), amount));
        }
        CAPTURE(before, after, amount);
        // The last sample skips the op, as one with a probability does.
        REQUIRE(chain([&](daemon::PendingImage& pending) {
                  if (amount != 0)
                    pending.look_up([&](auto c, auto level) { return brighten(c, level, amount); });
                }) == run(after, expected));
      }
    }
  }
}

TEST_CASE("lookup tables apply in their order, and only to uint8") {
  const Array image = Array::levels({1, 2}, {1, 200});
  const Edit add_then_halve = [](daemon::PendingImage& pending) {
    pending.look_up([](auto channel, auto level) { return brighten(channel, level, 100); });
    pending.look_up([](auto, std::uint8_t level) { return static_cast<std::uint8_t>(level / 2); });
  };
  CHECK(EditedChain({}, {}, image)(add_then_halve) == Array::levels({1, 2}, {50, 127}));
  CHECK_THROWS_AS(EditedChain({op("cast", "'dtype': 'int16'")}, {}, image)(add_then_halve),
                  common::BadSample);
}

TEST_CASE("a value map between two others may be applied to some samples only") {
  const Array image = Array::levels({1, 2}, {0, 200});
  const daemon::ValueMap to_bool{proto::DType::boolean, {}, {}};
  EditedChain chain({op("cast", "'dtype': 'int16'")}, {op("cast", "'dtype': 'uint8'")}, image);
  CHECK(chain([&](daemon::PendingImage& pending) { pending.map_values(to_bool); }).bytes ==
        std::string{0, 1});
  CHECK(chain([](daemon::PendingImage&) {}) == image);
}

/// Inverts the last channel of pixel (2, 1) in every frame. Unlike an overwrite, it shows if it is repeated.
void invert_a_pixel(daemon::PendingImage& pending) {
  const daemon::MutableRaster raster = pending.mutable_raster();
  for (std::int64_t frame = 0; frame < raster.frames; ++frame)
    raster.at(frame, 1, 2)[raster.channels - 1] ^= 0xffU;
}

Array with_a_pixel_inverted(Array image) {
  char& level = image.bytes[(image.shape[1] + 2) * 3 + 2];
  level = static_cast<char>(~level);
  return image;
}

TEST_CASE("a mutable raster has the earlier ops' pixels, and later ops see what is written to it") {
  const Array image = noise({30, 37, 3}, random_seed());
  for (const Ops& before : chains_before()) {
    for (const Ops& after : chains_after()) {
      const Array expected = run(after, with_a_pixel_inverted(run(before, image)));
      EditedChain chain(before, after, image);
      CAPTURE(before, after);
      REQUIRE(chain(invert_a_pixel) == expected);
      // The second sample would differ if the first had written to the input.
      REQUIRE(chain(invert_a_pixel) == expected);
    }
  }
}

TEST_CASE("a mutable raster of a decoded CHW image is HWC, and is computed only once") {
  const Array image = noise({8, 9, 3}, random_seed());
  const Array file = as_sample(encode_png(image));
  const std::string planes = op("layout", "'order': 'CHW'");
  const Array result = EditedChain({op("decode_image"), planes}, {}, file)([](daemon::PendingImage& pending) {
    const std::uint8_t* first = pending.mutable_raster().data;
    invert_a_pixel(pending);
    CHECK(pending.mutable_raster().data == first);
  });
  CHECK(result == run({planes}, with_a_pixel_inverted(image)));
}

daemon::Chain compile_for_frames(const Ops& ops, const proto::Shape& shape) {
  std::vector<proto::Document> documents(ops.size());
  std::ranges::transform(ops, documents.begin(), proto::Document::parse);
  return {documents, {proto::FieldKind::tensor, proto::DType::uint8, shape}, {.frame_axis = true}};
}

TEST_CASE("each frame gets what one image gets from the same draws") {
  const std::uint64_t seed = random_seed();
  const std::string crop = op("random_resized_crop", "'size': [12, 14]");
  const std::string flip = op("random_flip");
  const std::string planes = op("layout", "'order': 'CHW'");
  const std::vector<Ops> chains{
      {crop, flip, op("normalize", "'mean': 0.4, 'std': 0.2"), planes},
      {op("random_crop", "'size': 20, 'padding': 3, 'fill': 9"), flip},
      {planes, flip, crop, op("resize", "'size': 7"), op("cast", "'dtype': 'int8'")},
      {op("cast", "'dtype': 'float32'"), crop, op("center_crop", "'size': 16")}};
  for (const proto::Shape& shape : {proto::Shape{4, 21, 26, 3}, proto::Shape{3, 21, 26}}) {
    const Array video = noise(shape, seed);
    for (const Ops& ops : chains) {
      daemon::Chain chain = compile_for_frames(ops, shape);
      for (std::uint64_t draws = seed; draws != seed + 5; ++draws) {
        const Array result = run(chain, video, draws);
        CAPTURE(video, ops);
        REQUIRE(result.shape[0] == shape[0]);
        for (std::int64_t frame = 0; frame < shape[0]; ++frame)
          REQUIRE(frame_of(result, frame) == run(ops, frame_of(video, frame), draws));
      }
    }
  }
}

TEST_CASE("a mutable raster has every frame") {
  const Array video = noise({3, 5, 6, 3}, random_seed());
  const Ops flip{op("random_flip", "'p': 1")};
  const Array result = EditedChain(flip, {}, video, true)(invert_a_pixel);
  for (std::int64_t frame = 0; frame < 3; ++frame)
    CHECK(frame_of(result, frame) == with_a_pixel_inverted(run(flip, frame_of(video, frame))));
}

TEST_CASE("four dimensions are frames only where the chain is told so, and only until a reshape") {
  const proto::Shape shape{2, 8, 8, 3};
  const std::string flip = op("random_flip");
  CHECK_THROWS_AS(compile({flip}, {proto::FieldKind::tensor, proto::DType::uint8, shape}), proto::BadSpec);
  CHECK_THROWS_AS(compile_for_frames({op("reshape", "'shape': [2, 8, 8, 3]"), flip}, shape), proto::BadSpec);
  const Ops as_one_image{op("reshape", "'shape': [16, 8, 3]"), op("center_crop", "'size': 4")};
  daemon::Chain chain = compile_for_frames(as_one_image, shape);
  const Array video = noise(shape, 0);
  CHECK(run(chain, video) == run(as_one_image, video));
}

}  // namespace
}  // namespace stoker::test
