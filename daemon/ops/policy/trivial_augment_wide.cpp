#include "daemon/ops/policy/augmentations.hpp"

namespace stoker::daemon {
namespace {

Op compile_trivial_augment_wide(const proto::Arguments& arguments, OpSignature& signature) {
  const std::int64_t bins = arguments.integer("num_magnitude_bins");
  const BinnedAugmenter run(arguments, signature, {.bins = bins, .wide = true});
  return [=](SampleBuilder& sample, common::Draws& draws) {
    const Augmentation step = BinnedAmounts::draw_step(draws);
    run(sample, step, static_cast<std::int64_t>(draws.below(bins)), draws);
  };
}

}  // namespace

OpDefinition define_trivial_augment_wide() {
  return {.schema = {"trivial_augment_wide",
                     "Runs one random augmentation at a random strength.",
                     {bins_parameter(), warp_interpolation_parameter().by_default("nearest"),
                      Parameter::numbers("fill").optional()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_trivial_augment_wide};
}

}  // namespace stoker::daemon
