#include "daemon/image/colour_adjustments.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {
namespace {

Op compile_random_grayscale(const proto::Arguments& arguments, OpSignature& signature) {
  return [chance = arguments.number("p"), colours = ColourImage(signature)](SampleBuilder& sample,
                                                                            common::Draws& draws) {
    if (draws.uniform() < chance) colours(sample).change_frames(remove_colour);
  };
}

}  // namespace

OpDefinition define_random_grayscale() {
  return {.schema = {"random_grayscale",
                     "Makes an image grey with probability p, and keeps its channels.",
                     {chance_parameter(0.1)}},
          .traits = colour_traits(),
          .compile = compile_random_grayscale};
}

}  // namespace stoker::daemon
