#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

Op compile_random_flip(const proto::Arguments& arguments, OpSignature& signature) {
  const double chance = arguments.number("p");
  signature.need_image();
  return [chance](SampleBuilder& sample, common::Draws& draws) {
    if (draws.uniform() < chance) flip_image(sample.image());
  };
}

}  // namespace

OpDefinition define_random_flip() {
  return {.schema = {"random_flip",
                     "Mirrors an image from left to right, with probability p.",
                     {chance_parameter(0.5)}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_random_flip};
}

}  // namespace stoker::daemon
