#include <algorithm>
#include <array>

#include "daemon/image/warps.hpp"
#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

/// Returns the largest shift along each axis, as a fraction of the image.
Point read_translate(const proto::Arguments& arguments) {
  if (!arguments.has("translate")) return {};
  const std::vector<double> most = arguments.numbers("translate");
  if (most.size() != 2 || std::ranges::min(most) < 0 || std::ranges::max(most) > 1)
    arguments.refuse("translate", "two fractions from 0 to 1, of the width and of the height");
  return {most[0], most[1]};
}

/// Returns the ranges of the shear's angle along x and along y.
std::array<Range, 2> read_shear(const proto::Arguments& arguments) {
  if (!arguments.has("shear")) return {};
  const std::vector<double> angles = arguments.numbers("shear");
  if (std::ranges::any_of(angles, [](double angle) { return std::abs(angle) >= 90; }))
    arguments.refuse("shear", "less than 90 degrees");
  if (angles.size() != 4) return {read_angles(arguments, "shear"), Range{}};
  if (angles[0] > angles[1] || angles[2] > angles[3])
    arguments.refuse("shear", "two ranges, each with its lower end first");
  return {Range{angles[0], angles[1]}, Range{angles[2], angles[3]}};
}

Op compile_random_affine(const proto::Arguments& arguments, OpSignature& signature) {
  const Range degrees = read_angles(arguments, "degrees");
  const Point translate = read_translate(arguments);
  const Range scale = arguments.has("scale") ? read_positive_range(arguments, "scale") : Range{1, 1};
  const std::array<Range, 2> shear = read_shear(arguments);
  const Filter filter = read_warp_filter(arguments, signature);
  const std::vector<double> fill = read_fill(arguments, signature);
  const std::optional<Point> centre = read_centre(arguments);
  return [=](SampleBuilder& sample, common::Draws& draws) {
    const Size size = sample.image().size();
    const auto draw_shift = [&](double fraction, std::int64_t length) {
      return std::nearbyint(draws.uniform(-fraction, fraction) * static_cast<double>(length));
    };
    const AffineWarp warp{
        .centre = centre.value_or(middle_of(size)),
        .angle = degrees.draw(draws),
        .shift = {draw_shift(translate.x, size.width), draw_shift(translate.y, size.height)},
        .scale = scale.draw(draws),
        .shear = {shear[0].draw(draws), shear[1].draw(draws)}};
    warp_image(sample.image(), matrix_of(warp), size, filter, fill);
  };
}

}  // namespace

OpDefinition define_random_affine() {
  return {.schema = {"random_affine",
                     "Rotates, shifts, scales and shears an image by random amounts, and keeps its size.",
                     {Parameter::numbers("degrees"), Parameter::numbers("translate").optional(),
                      Parameter::numbers("scale").optional(), Parameter::numbers("shear").optional(),
                      warp_interpolation_parameter().by_default("nearest"),
                      Parameter::numbers("fill").by_default(0), Parameter::numbers("center").optional()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_random_affine};
}

}  // namespace stoker::daemon
