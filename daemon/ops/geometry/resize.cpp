#include <algorithm>

#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

/// Returns the size that keeps the aspect ratio, with torchvision's rounding. A length of 0 sets no limit.
Size fit_size(Size image, std::int64_t shorter_side, std::int64_t max_size) {
  const auto [old_short, old_long] = std::minmax(image.height, image.width);
  std::int64_t new_short = shorter_side != 0 ? shorter_side : old_short;
  std::int64_t new_long = new_short * old_long / old_short;
  if (max_size != 0 && (shorter_side == 0 || new_long > max_size)) {
    new_short = std::max<std::int64_t>(max_size * new_short / new_long, 1);
    new_long = max_size;
  }
  return image.width <= image.height ? Size{new_long, new_short} : Size{new_short, new_long};
}

Op compile_resize(const proto::Arguments& arguments, OpSignature& signature) {
  const Resampling how = read_resampling(arguments);
  const bool only_max_size = arguments.has("max_size") && !arguments.has("size");
  const Size size = only_max_size ? Size{} : read_size(arguments);
  if (!only_max_size && arguments.integers("size").size() == 2) {
    if (arguments.has("max_size"))
      arguments.refuse("max_size", "left out where size is a height and a width");
    signature.set_size(size);
    return [size, how](SampleBuilder& sample, common::Draws&) { resize_image(sample.image(), size, how); };
  }

  const std::int64_t shorter_side = size.height;
  const std::int64_t max_size = arguments.integer("max_size", shorter_side + 1, kMaxPixels, 0);
  const Size image = signature.size();
  const bool known = image.height > 0 && image.width > 0;
  signature.set_size(known ? fit_size(image, shorter_side, max_size) : Size{proto::kVaries, proto::kVaries});
  return [=](SampleBuilder& sample, common::Draws&) {
    resize_image(sample.image(), fit_size(sample.image().size(), shorter_side, max_size), how);
  };
}

}  // namespace

OpDefinition define_resize() {
  return {.schema = {"resize",
                     "Resizes an image to a height and a width, or its shorter edge to a length.",
                     {size_parameter().optional(), interpolation_parameter(),
                      Parameter::integer("max_size").optional(), antialias_parameter(), exact_parameter()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                if (numbers_in(options["size"]).size() == 2) traits.shape = ShapeEffect::one_shape;
              },
          .compile = compile_resize};
}

}  // namespace stoker::daemon
