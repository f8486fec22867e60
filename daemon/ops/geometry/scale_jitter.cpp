#include <algorithm>

#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

Op compile_scale_jitter(const proto::Arguments& arguments, OpSignature& signature) {
  const std::vector<std::int64_t> target = arguments.integers("target_size");
  if (target.empty() || target.size() > 2)
    arguments.refuse("target_size", "one number, or a width and a height");
  const Range scale = read_range(arguments, "scale_range");
  const Resampling how = read_resampling(arguments);
  signature.set_ragged();
  return [=](SampleBuilder& sample, common::Draws& draws) {
    const auto height = static_cast<double>(sample.image().size().height);
    const auto width = static_cast<double>(sample.image().size().width);
    // Unlike its other transforms, torchvision's ScaleJitter takes the width first. It scales in float32.
    const double fit =
        std::min(static_cast<double>(target.front()) / width, static_cast<double>(target.back()) / height);
    const float factor = static_cast<float>(fit) * static_cast<float>(scale.draw(draws));
    const auto scaled = [factor](double length) {
      return std::max<std::int64_t>(to_side(std::floor(static_cast<float>(length) * factor)), 1);
    };
    resize_image(sample.image(), {scaled(height), scaled(width)}, how);
  };
}

}  // namespace

OpDefinition define_scale_jitter() {
  return {.schema = {"scale_jitter",
                     "Resizes an image to fit a target size, times a random factor.",
                     {Parameter::integers("target_size", 1, kMaxPixels),
                      Parameter::numbers("scale_range").by_default(std::vector{0.1, 2.0}),
                      interpolation_parameter(), antialias_parameter(), exact_parameter()}},
          .traits = geometry_traits(ShapeEffect::ragged),
          .compile = compile_scale_jitter};
}

}  // namespace stoker::daemon
