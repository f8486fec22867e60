#include <algorithm>
#include <cmath>
#include <vector>

#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

Rect draw_window(Size image, Range scale, Range ratio, common::Draws& draws) {
  const auto width = static_cast<double>(image.width);
  const auto height = static_cast<double>(image.height);
  constexpr int kTries = 10;
  for (int i = 0; i < kTries; ++i) {
    const double area = width * height * scale.draw(draws);
    const double aspect = ratio.draw_ratio(draws);
    const Size crop{to_side(std::sqrt(area / aspect)), to_side(std::sqrt(area * aspect))};
    if (crop.width < 1 || crop.width > image.width || crop.height < 1 || crop.height > image.height) continue;
    const std::int64_t top = draw_offset(draws, image.height, crop.height);
    const std::int64_t left = draw_offset(draws, image.width, crop.width);
    return {left, top, crop.width, crop.height};
  }

  // No try has fitted, so take the largest central crop that has an allowed ratio.
  Size crop = image;
  if (width / height < ratio.low) crop.height = std::max<std::int64_t>(to_side(width / ratio.low), 1);
  if (width / height > ratio.high) crop.width = std::max<std::int64_t>(to_side(height * ratio.high), 1);
  return {(image.width - crop.width) / 2, (image.height - crop.height) / 2, crop.width, crop.height};
}

Op compile_random_resized_crop(const proto::Arguments& arguments, OpSignature& signature) {
  const Size size = read_size(arguments);
  const Range scale = read_range(arguments, "scale");
  const Range ratio = read_positive_range(arguments, "ratio");
  const Resampling how = read_resampling(arguments);
  signature.set_size(size);
  return [=](SampleBuilder& sample, common::Draws& draws) {
    crop_image(sample.image(), draw_window(sample.image().size(), scale, ratio, draws));
    resize_image(sample.image(), size, how);
  };
}

}  // namespace

OpDefinition define_random_resized_crop() {
  return {.schema = {"random_resized_crop",
                     "Crops a random area and aspect ratio of an image, and resizes it.",
                     {size_parameter(), Parameter::numbers("scale").by_default(std::vector{0.08, 1.0}),
                      Parameter::numbers("ratio").by_default(std::vector{3.0 / 4, 4.0 / 3}),
                      interpolation_parameter(), antialias_parameter(), exact_parameter()}},
          .traits = geometry_traits(ShapeEffect::one_shape),
          .compile = compile_random_resized_crop};
}

}  // namespace stoker::daemon
