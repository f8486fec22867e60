#include <algorithm>
#include <array>

#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

constexpr std::array kBlack{0.0};

/// Returns half of `spare`, rounded to even as Python rounds.
std::int64_t half(std::int64_t spare) { return spare / 2 + (spare % 4 == 3 ? 1 : 0); }

Op compile_center_crop(const proto::Arguments& arguments, OpSignature& signature) {
  const Size size = read_size(arguments);
  signature.set_size(size);
  return [size](SampleBuilder& sample, common::Draws&) {
    const Size image = sample.image().size();
    const Size kept{std::min(size.height, image.height), std::min(size.width, image.width)};
    crop_image(sample.image(),
               {half(image.width - kept.width), half(image.height - kept.height), kept.width, kept.height});
    const Size missing{size.height - kept.height, size.width - kept.width};
    pad_image(sample.image(),
              {missing.width / 2, missing.height / 2, (missing.width + 1) / 2, (missing.height + 1) / 2},
              PaddingMode::constant, kBlack);
  };
}

}  // namespace

OpDefinition define_center_crop() {
  return {.schema = {"center_crop",
                     "Crops the middle of an image, and pads one that is too small with zeros.",
                     {size_parameter()}},
          .traits = geometry_traits(ShapeEffect::one_shape),
          .compile = compile_center_crop};
}

}  // namespace stoker::daemon
