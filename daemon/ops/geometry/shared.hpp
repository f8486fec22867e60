#pragma once

// The parameters that the geometry ops have in common. The readers throw BadSpec.

#include "daemon/image/geometry.hpp"
#include "daemon/pipeline/image_options.hpp"

namespace stoker::daemon {

inline Parameter size_parameter() { return Parameter::integers("size", 1, kMaxPixels); }
/// Reads `size`, which is one number for a square, or a height and a width.
Size read_size(const proto::Arguments& arguments);

Parameter interpolation_parameter();
inline Parameter antialias_parameter() { return Parameter::flag("antialias").by_default(true); }
inline Parameter exact_parameter() { return Parameter::flag("exact").by_default(false); }
/// Reads those three options.
Resampling read_resampling(const proto::Arguments& arguments);

/// Its choices are in the order of PaddingMode.
inline Parameter padding_mode_parameter() {
  return Parameter::choice("padding_mode", {"constant", "edge", "reflect", "symmetric"})
      .by_default("constant");
}
/// Reads `padding`, which is none if it is left out.
Padding read_padding(const proto::Arguments& arguments);

/// Reads two angles, or one that stands for the range from its negative to itself.
Range read_angles(const proto::Arguments& arguments, std::string_view name);
/// Reads `center`, which is x and y.
std::optional<Point> read_centre(const proto::Arguments& arguments);
/// Reads the `interpolation` of a warp, and refuses one that cannot blend these samples.
Filter read_warp_filter(const proto::Arguments& arguments, const OpSignature& signature);

}  // namespace stoker::daemon
