#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

Op compile_random_vertical_flip(const proto::Arguments& arguments, OpSignature& signature) {
  signature.need_image();
  return [chance = arguments.number("p")](SampleBuilder& sample, common::Draws& draws) {
    if (draws.uniform() < chance) flip_image_vertically(sample.image());
  };
}

}  // namespace

OpDefinition define_random_vertical_flip() {
  return {.schema = {"random_vertical_flip",
                     "Mirrors an image from top to bottom, with probability p.",
                     {chance_parameter(0.5)}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_random_vertical_flip};
}

}  // namespace stoker::daemon
