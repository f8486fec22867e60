#include "daemon/ops/policy/augmentations.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/image/colour_adjustments.hpp"
#include "daemon/image/geometry.hpp"
#include "daemon/image/kernels/convolution_kernels.hpp"
#include "daemon/image/warps.hpp"
#include "daemon/pipeline/distributions.hpp"

namespace stoker::daemon {
namespace {

Bitmap blur_as_pillow(const Bitmap& image, float deviation) {
  constexpr int kBoxPasses = 3;
  const float radius = kernels::box_radius_for(deviation, kBoxPasses);
  return kernels::box_blur(image, radius, radius, kBoxPasses);
}

void recolour(PendingImage& image, Augmentation step, double amount) {
  const auto factor = static_cast<float>(amount);
  const auto whole = static_cast<int>(amount);
  const auto adjust = [&](Bitmap (*kernel)(const Bitmap&, float)) {
    image.change_frames([&](const Bitmap& frame) { return kernel(frame, factor); });
  };
  const auto map_levels = [&](const auto& entry) {
    image.look_up([&](std::int64_t /*channel*/, std::uint8_t level) { return entry(level); });
  };
  switch (step) {
    case Augmentation::brightness:
      return adjust(adjust_brightness);
    case Augmentation::color:
      return adjust(adjust_saturation);
    case Augmentation::contrast:
      return adjust(adjust_contrast);
    case Augmentation::sharpness:
      return adjust(adjust_sharpness);
    case Augmentation::posterize:
      return map_levels(
          [mask = 0xff00 >> std::clamp(whole, 0, 8)](std::uint8_t level) { return level & mask; });
    case Augmentation::solarize:
      return map_levels([&](std::uint8_t level) { return solarized(level, amount); });
    case Augmentation::solarize_add:
      return map_levels(
          [&](std::uint8_t level) { return level < 128 ? std::min(level + whole, 255) : level; });
    case Augmentation::invert:
      return map_levels([](std::uint8_t level) { return 255 - level; });
    case Augmentation::auto_contrast:
      return image.change_frames(stretch_contrast);
    case Augmentation::equalize:
      return image.change_frames(equalize);
    default:
      return adjust(blur_as_pillow);
  }
}

/// Returns one of `count` evenly spaced numbers, rounded as torch.linspace rounds them.
double spaced(double start, double end, std::int64_t index, std::int64_t count) {
  const auto first = static_cast<float>(start);
  const auto last = static_cast<float>(end);
  const float step = (last - first) / static_cast<float>(count - 1);
  return index < count / 2 ? std::fma(step, static_cast<float>(index), first)
                           : std::fma(-step, static_cast<float>(count - 1 - index), last);
}

}  // namespace

void augment(PendingImage& image, Augmentation step, double amount, Filter filter,
             std::span<const double> fill) {
  const auto warp = [&](const kernels::AffineMatrix& matrix) {
    warp_image(image, matrix, image.size(), filter, fill);
  };
  switch (step) {
    case Augmentation::identity:
      return;
    case Augmentation::shear_x:
      return warp({1, amount, 0, 0, 1, 0});
    case Augmentation::shear_y:
      return warp({1, 0, 0, amount, 1, 0});
    case Augmentation::translate_x:
      return warp({1, 0, amount, 0, 1, 0});
    case Augmentation::translate_y:
      return warp({1, 0, 0, 0, 1, amount});
    case Augmentation::rotate:
      return rotate_image(image, {amount}, filter, fill);
    default:
      recolour(image, step, amount);
  }
}

double BinnedAmounts::draw(Augmentation step, std::int64_t bin, Size size, common::Draws& draws) const {
  const auto up_to = [&](double most) { return with_random_sign(draws, spaced(0, most, bin, bins)); };
  const auto shift = [&](std::int64_t length) {
    return std::trunc(up_to(wide ? 32 : 150.0 / 331 * static_cast<double>(length)));
  };
  // torchvision converts a shear to an angle and back, which rounds it. The same bytes need the same
  // rounding.
  const auto shear_angle = [&] { return std::atan(up_to(wide ? 0.99 : 0.3)) * (180 / std::numbers::pi); };
  switch (step) {
    case Augmentation::shear_x:
      return matrix_of({.shear = {shear_angle(), 0}})[1];
    case Augmentation::shear_y:
      return matrix_of({.shear = {0, shear_angle()}})[3];
    case Augmentation::translate_x:
      return shift(size.width);
    case Augmentation::translate_y:
      return shift(size.height);
    case Augmentation::rotate:
      return up_to(wide ? 135 : 30);
    case Augmentation::brightness:
    case Augmentation::color:
    case Augmentation::contrast:
    case Augmentation::sharpness:
      return 1 + up_to(wide ? 0.99 : 0.9);
    case Augmentation::posterize:
      return std::nearbyint(8 -
                            static_cast<float>(bin) / (static_cast<float>(bins - 1) / (wide ? 6.F : 4.F)));
    case Augmentation::solarize:
      return 255 * spaced(1, 0, bin, bins);
    default:
      return 0;
  }
}

BinnedAugmenter::BinnedAugmenter(const proto::Arguments& arguments, const OpSignature& signature,
                                 BinnedAmounts amounts)
    : colours_(signature),
      amounts_(amounts),
      filter_(arguments.has("interpolation") ? static_cast<Filter>(arguments.choice("interpolation"))
                                             : Filter::nearest),
      fill_(arguments.has("fill") ? read_fill(arguments, signature) : std::vector{0.0}) {}

void BinnedAugmenter::operator()(SampleBuilder& sample, Augmentation step, std::int64_t bin,
                                 common::Draws& draws) const {
  PendingImage& image = colours_(sample);
  augment(image, step, amounts_.draw(step, bin, image.size(), draws), filter_, fill_);
}

}  // namespace stoker::daemon
