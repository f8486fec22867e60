#pragma once

// The options, traits and checks that ops of several kinds have in common. The readers throw BadSpec.

#include <cmath>
#include <vector>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

struct Range {
  double low = 0;
  double high = 0;

  double draw(common::Draws& draws) const { return draws.uniform(low, high); }
  /// Draws a number whose logarithm is uniform. Both ends must be positive.
  double draw_ratio(common::Draws& draws) const {
    return std::exp(draws.uniform(std::log(low), std::log(high)));
  }
};

/// Reads two numbers, of which the first may be zero.
Range read_range(const proto::Arguments& arguments, std::string_view name);
/// Reads two numbers above zero.
Range read_positive_range(const proto::Arguments& arguments, std::string_view name);
/// Reads one number, or one for each of the image's channels.
std::vector<double> read_fill(const proto::Arguments& arguments, const OpSignature& signature,
                              std::string_view name = "fill");

inline Parameter chance_parameter(double chance) { return Parameter::number("p", 0, 1).by_default(chance); }

/// Its choices are the filters that a warp can use, in the order of Filter.
inline Parameter warp_interpolation_parameter() {
  return Parameter::choice("interpolation", {"nearest", "bilinear", "bicubic"});
}

/// Rounds to even, as Python does. A length beyond kMaxPixels stays beyond it, and cannot overflow.
inline std::int64_t to_side(double length) { return std::llrint(std::fmin(length, kMaxPixels + 1)); }

/// Draws where a window of length `inner` starts within the length `outer`.
inline std::int64_t draw_offset(common::Draws& draws, std::int64_t outer, std::int64_t inner) {
  return static_cast<std::int64_t>(draws.below(outer - inner + 1));
}

inline OpTraits geometry_traits(ShapeEffect shape) {
  return {.geometry = true, .treats_as_image = true, .depends_on_layout = true, .shape = shape};
}

inline OpTraits colour_traits() { return {.treats_as_image = true, .depends_on_layout = true}; }

/// Gives ops that change colours their image, once it is known to be uint8, and grey or RGB.
class ColourImage {
 public:
  /// Throws BadSpec if the signature shows that the samples are not such images.
  explicit ColourImage(const OpSignature& signature);
  /// Throws BadSample.
  PendingImage& operator()(SampleBuilder& sample) const;

 private:
  std::string_view op_;
};

}  // namespace stoker::daemon
