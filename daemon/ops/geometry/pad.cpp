#include <algorithm>

#include "common/errors.hpp"
#include "daemon/ops/geometry/shared.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

Op compile_pad(const proto::Arguments& arguments, OpSignature& signature) {
  const Padding sides = read_padding(arguments);
  const auto keep_positive = [&](std::int64_t sign) {
    const auto side = [sign](std::int64_t pixels) { return std::max<std::int64_t>(sign * pixels, 0); };
    return Padding{side(sides.left), side(sides.top), side(sides.right), side(sides.bottom)};
  };
  const Padding added = keep_positive(1);
  const Padding cut = keep_positive(-1);
  const std::vector<double> fill = read_fill(arguments, signature);
  const auto mode = static_cast<PaddingMode>(arguments.choice("padding_mode"));
  const auto padded = [&](std::int64_t length, std::int64_t by) {
    if (length != proto::kVaries && length + by < 1)
      arguments.refuse("padding", "such that some of the image is left");
    return length == proto::kVaries ? length : length + by;
  };
  const Size size = signature.size();
  signature.set_size(
      {padded(size.height, sides.top + sides.bottom), padded(size.width, sides.left + sides.right)});

  return [=](SampleBuilder& sample, common::Draws&) {
    const auto [height, width] = sample.image().size();
    const Rect kept{cut.left, cut.top, width - cut.left - cut.right, height - cut.top - cut.bottom};
    if (kept.width < 1 || kept.height < 1)
      throw common::BadSample(proto::concat("pad: the negative padding leaves nothing of an image of (",
                                            height, ", ", width, ")"));
    if (cut != Padding{}) crop_image(sample.image(), kept);
    pad_image(sample.image(), added, mode, fill);
  };
}

}  // namespace

OpDefinition define_pad() {
  return {.schema = {"pad",
                     "Adds pixels at the sides of an image, or cuts them off where the padding is negative.",
                     {Parameter::integers("padding", -kMaxPixels, kMaxPixels),
                      Parameter::numbers("fill").by_default(0), padding_mode_parameter()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_pad};
}

}  // namespace stoker::daemon
