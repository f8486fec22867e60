#include <optional>

#include "common/errors.hpp"
#include "daemon/pipeline/distributions.hpp"
#include "daemon/pipeline/image_options.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

constexpr const char* kNoiseNeedsFloats =
    "random_erasing: the value \"random\" is noise with a standard deviation of 1, which needs a float "
    "image: put it after normalize";

/// Returns nothing if ten tries give no window that is smaller than the image.
std::optional<Rect> draw_erased_window(Size image, Range scale, Range ratio, common::Draws& draws) {
  constexpr int kTries = 10;
  for (int i = 0; i < kTries; ++i) {
    const double area = static_cast<double>(image.width * image.height) * scale.draw(draws);
    const double aspect = ratio.draw_ratio(draws);
    const Size size{to_side(std::sqrt(area * aspect)), to_side(std::sqrt(area / aspect))};
    if (size.height >= image.height || size.width >= image.width) continue;
    const std::int64_t top = draw_offset(draws, image.height, size.height);
    return Rect{draw_offset(draws, image.width, size.width), top, size.width, size.height};
  }
  return std::nullopt;
}

Op compile_random_erasing(const proto::Arguments& arguments, OpSignature& signature) {
  signature.need_image();
  const double chance = arguments.number("p");
  const Range scale = read_range(arguments, "scale");
  if (scale.high > 1) arguments.refuse("scale", "two fractions from 0 to 1");
  const Range ratio = read_positive_range(arguments, "ratio");
  const bool is_noise = arguments["value"].text().has_value();
  if (is_noise && arguments.text("value") != "random")
    arguments.refuse("value", "one number, one for each channel, or \"random\"");
  if (is_noise && !is_float(signature.type.dtype.value_or(proto::DType::float32)))
    throw proto::BadSpec(kNoiseNeedsFloats);
  const std::vector<double> fill =
      is_noise ? std::vector<double>() : read_fill(arguments, signature, "value");

  return [=, noise = std::vector<float>()](SampleBuilder& sample, common::Draws& draws) mutable {
    if (draws.uniform() >= chance) return;
    PendingImage& image = sample.image();
    const std::optional<Rect> window = draw_erased_window(image.size(), scale, ratio, draws);
    if (!window || window->width * window->height == 0) return;
    const std::int64_t pixels = window->width * window->height;
    std::uint8_t* values = image.add_patch(*window);
    if (!is_noise) return image.fill_pixels(fill, values, pixels, image.channels() * bytes_of(image.dtype()));
    if (!is_float(image.dtype())) throw common::BadSample(kNoiseNeedsFloats);
    noise.resize(pixels * image.channels());
    draw_normals(draws, noise);
    convert(noise.data(), proto::DType::float32, values, image.dtype(), std::ssize(noise));
  };
}

}  // namespace

OpDefinition define_random_erasing() {
  return {.schema = {"random_erasing",
                     "Overwrites a random rectangle of an image, with probability p.",
                     {chance_parameter(0.5), Parameter::numbers("scale").by_default(std::vector{0.02, 0.33}),
                      Parameter::numbers("ratio").by_default(std::vector{0.3, 3.3}),
                      Parameter::structure("value").by_default(0)}},
          .traits = colour_traits(),
          .compile = compile_random_erasing};
}

}  // namespace stoker::daemon
