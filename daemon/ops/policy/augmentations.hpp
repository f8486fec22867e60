#pragma once

// The steps from which AutoAugment, RandAugment and TrivialAugment choose. They give Pillow's very bytes.

#include <cstdint>
#include <vector>

#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {

/// Each comment says what the step's *amount* is. The stream for a seed depends on the order of the first
/// fourteen.
enum class Augmentation : std::uint8_t {
  identity,
  shear_x,  ///< How far along x the source moves for each row.
  shear_y,
  translate_x,  ///< How many pixels further along x the source lies.
  translate_y,
  rotate,      ///< Degrees anticlockwise.
  brightness,  ///< For this and the next three, a factor that is 1 for no change.
  color,
  contrast,
  sharpness,
  posterize,  ///< The bits to keep.
  solarize,   ///< The first level to invert.
  auto_contrast,
  equalize,
  invert,
  solarize_add,  ///< What to add to the darker half of the levels.
  blur,          ///< The standard deviation.
};

/// The image must be one that ColourImage accepts. Only warps use `filter` and `fill`. Throws BadSample.
void augment(PendingImage& image, Augmentation step, double amount, Filter filter,
             std::span<const double> fill);

/// The amounts that torchvision's policies use. Each divides a step's range into bins.
struct BinnedAmounts {
  std::int64_t bins = 0;
  bool wide = false;  ///< Whether the ranges are TrivialAugment's.

  /// Returns the amount of a bin. Where the step can go either way, it draws which.
  double draw(Augmentation step, std::int64_t bin, Size size, common::Draws& draws) const;
  /// Draws one of the fourteen steps that RandAugment and TrivialAugment choose from.
  static Augmentation draw_step(common::Draws& draws) {
    return static_cast<Augmentation>(draws.below(static_cast<std::uint64_t>(Augmentation::invert)));
  }
};

/// Runs the steps of one of torchvision's policies, with the op's `interpolation` and `fill`.
class BinnedAugmenter {
 public:
  /// Throws BadSpec.
  BinnedAugmenter(const proto::Arguments& arguments, const OpSignature& signature, BinnedAmounts amounts);
  /// Throws BadSample.
  void operator()(SampleBuilder& sample, Augmentation step, std::int64_t bin, common::Draws& draws) const;

 private:
  ColourImage colours_;
  BinnedAmounts amounts_;
  Filter filter_;
  std::vector<double> fill_;
};

inline constexpr std::int64_t kDefaultBins = 31;
inline constexpr std::int64_t kMostAugmentations = 1000;

inline Parameter bins_parameter() {
  return Parameter::integer("num_magnitude_bins", 2, 1 << 16).by_default(kDefaultBins);
}

}  // namespace stoker::daemon
