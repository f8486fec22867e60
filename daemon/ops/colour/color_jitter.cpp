#include <algorithm>
#include <array>
#include <optional>

#include "daemon/image/colour_adjustments.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {
namespace {

/// One of the four adjustments.
struct Jitter {
  Bitmap (*adjust)(const Bitmap& image, float amount);
  Range amount;
};

Bitmap turn_hue(const Bitmap& image, float turns) {
  return shift_hue(image, static_cast<std::uint8_t>(static_cast<int>(double{turns} * 255)));
}

/// Reads two ends, or how far the range reaches to each side of the amount that changes nothing. Returns
/// nothing if the range has only that amount.
std::optional<Range> read_jitter(const proto::Arguments& arguments, std::string_view name) {
  if (!arguments.has(name)) return std::nullopt;
  const bool is_hue = name == "hue";
  const double neutral = is_hue ? 0 : 1;
  std::vector<double> ends = arguments.numbers(name);
  if (ends.size() == 1) ends = {is_hue ? -ends[0] : std::max(1 - ends[0], 0.0), neutral + ends[0]};
  if (ends.size() != 2 || ends[0] > ends[1] || ends[0] < (is_hue ? -0.5 : 0) ||
      ends[1] > (is_hue ? 0.5 : 1e6)) {
    arguments.refuse(name, is_hue
                               ? "one number from 0 to 0.5, or two from -0.5 to 0.5 with the lower one first"
                               : "one number, or two with the lower one first, and not negative");
  }
  return ends[0] == neutral && ends[1] == neutral ? std::nullopt : std::optional(Range{ends[0], ends[1]});
}

Op compile_color_jitter(const proto::Arguments& arguments, OpSignature& signature) {
  std::vector<Jitter> jitters;
  for (const auto& [name, adjust] :
       {std::pair{"brightness", &adjust_brightness}, std::pair{"contrast", &adjust_contrast},
        std::pair{"saturation", &adjust_saturation}, std::pair{"hue", &turn_hue}}) {
    if (const auto range = read_jitter(arguments, name)) jitters.push_back({adjust, *range});
  }
  return [jitters, colours = ColourImage(signature)](SampleBuilder& sample, common::Draws& draws) {
    std::vector<Jitter> left = jitters;
    while (!left.empty()) {
      const auto next = left.begin() + static_cast<std::ptrdiff_t>(draws.below(left.size()));
      const auto amount = static_cast<float>(next->amount.draw(draws));
      colours(sample).change_frames([&](const Bitmap& frame) { return next->adjust(frame, amount); });
      left.erase(next);
    }
  };
}

}  // namespace

OpDefinition define_color_jitter() {
  return {.schema = {"color_jitter",
                     "Changes brightness, contrast, saturation and hue by random amounts, in a random order.",
                     {Parameter::numbers("brightness").optional(), Parameter::numbers("contrast").optional(),
                      Parameter::numbers("saturation").optional(), Parameter::numbers("hue").optional()}},
          .traits = colour_traits(),
          .compile = compile_color_jitter};
}

}  // namespace stoker::daemon
