#include "daemon/image/kernels/gaussian_kernels.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {
namespace {

Op compile_gaussian_blur(const proto::Arguments& arguments, OpSignature& signature) {
  const std::vector<std::int64_t> taps = arguments.integers("kernel_size");
  if (taps.empty() || taps.size() > 2 || taps.front() % 2 == 0 || taps.back() % 2 == 0)
    arguments.refuse("kernel_size", "an odd number, or one for the width and one for the height");
  const std::vector<double> given = arguments.numbers("sigma");
  const Range sigma =
      given.size() == 1 && given[0] > 0 ? Range{given[0], given[0]} : read_positive_range(arguments, "sigma");
  return [=, colours = ColourImage(signature)](SampleBuilder& sample, common::Draws& draws) {
    const double deviation = sigma.draw(draws);
    colours(sample).change_frames([&](const Bitmap& frame) {
      return kernels::gaussian_blur(frame, deviation, taps.front(), taps.back());
    });
  };
}

}  // namespace

OpDefinition define_gaussian_blur() {
  return {.schema = {"gaussian_blur",
                     "Blurs an image with a Gaussian of a random standard deviation.",
                     {Parameter::integers("kernel_size", 1, kernels::kLargestGaussian),
                      Parameter::numbers("sigma").by_default(std::vector{0.1, 2.0})}},
          .traits = colour_traits(),
          .compile = compile_gaussian_blur};
}

}  // namespace stoker::daemon
