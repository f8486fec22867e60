#include <algorithm>
#include <cmath>

#include "tests/support/catch.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

/// Runs chains for the fields "image" and "mask", of which the first has a geometry log.
struct LoggedFields {
  Array run_field(const std::string& field, const Ops& ops, const Array& input, std::uint64_t seed) {
    if (field == "image") log.steps.clear();
    std::vector<proto::Document> documents(ops.size());
    std::ranges::transform(ops, documents.begin(), proto::Document::parse);
    daemon::Chain chain(documents, {proto::FieldKind::tensor, input.dtype, input.shape},
                        {.geometry_logs = logs, .field = field});
    return run(chain, input, seed);
  }

  std::shared_ptr<daemon::GeometryLogs> logs = std::make_shared<daemon::GeometryLogs>();
  daemon::GeometryLog& log = (*logs)["image"];
};

/// Returns a float image in which each pixel holds the x and y of its own centre.
Array coordinates(int height, int width) {
  std::vector<float> values;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      values.insert(values.end(), {static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F});
  }
  return Array::of(proto::DType::float32, {height, width, 2}, values);
}

TEST_CASE_METHOD(LoggedFields, "a keypoint that follows the log lands where its pixel did") {
  // A bilinear enlargement of a linear ramp is exact, except at the edges, which the last crop removes.
  const Ops ops{op("random_flip"), op("random_crop", "'size': [30, 36]"),
                op("random_resized_crop", "'size': [90, 100], 'scale': [0.4, 1]"), op("random_flip"),
                op("center_crop", "'size': [70, 80]")};
  const std::uint64_t seed = random_seed();
  for (std::uint64_t trial = 0; trial < 20; ++trial) {
    const std::vector<float> origins =
        run_field("image", ops, coordinates(40, 50), seed + trial).values<float>();
    const daemon::AffineMap map = log.transform();
    double worst = 0;
    const float* origin = origins.data();
    for (int y = 0; y < 70; ++y) {
      for (int x = 0; x < 80; ++x, origin += 2) {
        const daemon::Point landed = map(daemon::Point{origin[0], origin[1]});
        worst = std::max({worst, std::abs(landed.x - (x + 0.5)), std::abs(landed.y - (y + 0.5))});
      }
    }
    CHECK(worst < 1e-3);
  }
}

TEST_CASE_METHOD(LoggedFields, "a box that follows the log holds exactly its object") {
  Array image = Array::levels({12, 16}, std::vector<std::uint8_t>(12 * 16));
  for (int y = 4; y < 7; ++y) std::fill_n(&image.bytes[y * 16 + 5], 4, 1);
  const Ops ops{op("random_crop", "'size': [14, 17], 'padding': [3, 1, 2, 4]"), op("random_flip"),
                op("resize", "'size': [28, 51], 'interpolation': 'nearest'")};
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Array result = run_field("image", ops, image, seed);
    const auto [from, to] = log.transform()(daemon::Box{{5, 4}, {9, 7}});
    std::string expected;
    for (int y = 0; y < 28; ++y) {
      for (int x = 0; x < 51; ++x)
        expected += x >= from.x && x < to.x && y >= from.y && y < to.y ? '\1' : '\0';
    }
    CHECK(result.bytes == expected);
  }
}

TEST_CASE_METHOD(LoggedFields, "a mask that follows the log equals an image resized by nearest") {
  const std::uint64_t seed = random_seed();
  const Array image = noise({21, 26}, seed);
  for (const std::string mode : {"constant", "edge", "reflect", "symmetric"}) {
    const Ops ops{
        op("random_crop", "'size': [24, 25], 'padding': [1, 2, 3, 4], 'padding_mode': '" + mode + "'"),
        op("random_flip"), op("resize", "'size': [24, 40], 'interpolation': 'nearest'"),
        op("center_crop", "'size': 30"), op("resize", "'size': 30")};
    for (std::uint64_t trial = 0; trial < 10; ++trial) {
      const Array expected = run_field("image", ops, image, seed + trial);
      CHECK(run_field("mask", {op("follow", "'field': 'image'")}, image, 0) == expected);
    }
  }
}

}  // namespace
}  // namespace stoker::test
