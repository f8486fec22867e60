#include "daemon/image/colour_adjustments.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {
namespace {

Op compile_random_solarize(const proto::Arguments& arguments, OpSignature& signature) {
  const double threshold = arguments.number("threshold");
  // People copy such a threshold from code for float images, and it would invert nearly every level.
  if (threshold > 0 && threshold < 1)
    arguments.refuse("threshold", "a level from 0 to 256, and not a fraction");
  return [threshold, chance = arguments.number("p"), colours = ColourImage(signature)](SampleBuilder& sample,
                                                                                       common::Draws& draws) {
    if (draws.uniform() >= chance) return;
    colours(sample).look_up(
        [&](std::int64_t /*channel*/, std::uint8_t level) { return solarized(level, threshold); });
  };
}

}  // namespace

OpDefinition define_random_solarize() {
  return {.schema = {"random_solarize",
                     "Inverts the levels from a threshold up, with probability p.",
                     {Parameter::number("threshold", 0, 256), chance_parameter(0.5)}},
          .traits = colour_traits(),
          .compile = compile_random_solarize};
}

}  // namespace stoker::daemon
