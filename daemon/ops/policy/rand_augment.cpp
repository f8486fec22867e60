#include "daemon/ops/policy/augmentations.hpp"
#include "daemon/ops/policy/timm_rand_augment.hpp"

namespace stoker::daemon {
namespace {

constexpr std::int64_t kDefaultOps = 2;
constexpr std::int64_t kDefaultMagnitude = 9;

Op compile_rand_augment(const proto::Arguments& arguments, OpSignature& signature) {
  const std::int64_t count = arguments.integer("num_ops");
  const std::int64_t bins = arguments.integer("num_magnitude_bins");
  const std::int64_t magnitude = arguments.integer("magnitude", 0, bins - 1);
  if (arguments.has("config")) {
    if (count != kDefaultOps || magnitude != kDefaultMagnitude || bins != kDefaultBins)
      arguments.refuse("config", "left out where num_ops, magnitude or num_magnitude_bins is given");
    return compile_timm_rand_augment(arguments, signature);
  }
  const BinnedAugmenter run(arguments, signature, {.bins = bins});
  return [=](SampleBuilder& sample, common::Draws& draws) {
    for (std::int64_t i = 0; i < count; ++i) run(sample, BinnedAmounts::draw_step(draws), magnitude, draws);
  };
}

}  // namespace

OpDefinition define_rand_augment() {
  return {.schema = {"rand_augment",
                     "Runs some random augmentations at one strength, as torchvision or timm does.",
                     {Parameter::integer("num_ops", 0, kMostAugmentations).by_default(kDefaultOps),
                      Parameter::integer("magnitude").by_default(kDefaultMagnitude), bins_parameter(),
                      warp_interpolation_parameter().optional(), Parameter::numbers("fill").optional(),
                      Parameter::text("config").optional()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_rand_augment};
}

}  // namespace stoker::daemon
