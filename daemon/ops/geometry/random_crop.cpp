#include <algorithm>
#include <vector>

#include "common/errors.hpp"
#include "daemon/ops/geometry/shared.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

bool too_short(std::int64_t side, std::int64_t padding, std::int64_t wanted) {
  return side != proto::kVaries && side + padding < wanted;
}

Op compile_random_crop(const proto::Arguments& arguments, OpSignature& signature) {
  const Size size = read_size(arguments);
  const Padding padding = read_padding(arguments);
  const bool pad_if_needed = arguments.flag("pad_if_needed");
  const std::vector<double> fill = read_fill(arguments, signature);
  const auto mode = static_cast<PaddingMode>(arguments.choice("padding_mode"));
  if (!pad_if_needed && (too_short(signature.size().width, padding.left + padding.right, size.width) ||
                         too_short(signature.size().height, padding.top + padding.bottom, size.height))) {
    arguments.refuse("size", proto::concat("within ", to_string(signature.type),
                                           " and its padding, unless pad_if_needed is set"));
  }
  signature.set_size(size);

  return [=](SampleBuilder& sample, common::Draws& draws) {
    pad_image(sample.image(), padding, mode, fill);
    if (pad_if_needed) {
      // torchvision adds the whole shortfall to each of the two sides.
      const std::int64_t x = std::max<std::int64_t>(size.width - sample.image().size().width, 0);
      const std::int64_t y = std::max<std::int64_t>(size.height - sample.image().size().height, 0);
      pad_image(sample.image(), {x, y, x, y}, mode, fill);
    }
    const Size image = sample.image().size();
    if (image.height < size.height || image.width < size.width) {
      throw common::BadSample(proto::concat("random_crop: size (", size.height, ", ", size.width,
                                            ") is larger than the image, (", image.height, ", ", image.width,
                                            "): resize it first, or set pad_if_needed"));
    }
    const std::int64_t top = draw_offset(draws, image.height, size.height);
    const std::int64_t left = draw_offset(draws, image.width, size.width);
    crop_image(sample.image(), {left, top, size.width, size.height});
  };
}

}  // namespace

OpDefinition define_random_crop() {
  return {.schema = {"random_crop",
                     "Pads an image if asked to, and crops it at a random position.",
                     {size_parameter(), Parameter::integers("padding", 0, kMaxPixels).optional(),
                      Parameter::flag("pad_if_needed").by_default(false),
                      Parameter::numbers("fill").by_default(0), padding_mode_parameter()}},
          .traits = geometry_traits(ShapeEffect::one_shape),
          .compile = compile_random_crop};
}

}  // namespace stoker::daemon
