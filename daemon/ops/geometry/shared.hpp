#pragma once

// The parameters, traits and draws that the geometry ops have in common.

#include "daemon/image/geometry.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

inline OpTraits geometry_traits(ShapeEffect shape) {
  return {.geometry = true, .treats_as_image = true, .depends_on_layout = true, .shape = shape};
}

inline Parameter size_parameter() { return Parameter::integers("size", 1, kMaxPixels); }

/// Reads `size`, which is one number for a square, or a height and a width.
inline Size read_size(const proto::Arguments& arguments) {
  const std::vector<std::int64_t> sides = arguments.integers("size");
  if (sides.empty() || sides.size() > 2) arguments.refuse("size", "one number, or a height and a width");
  if (sides.front() * sides.back() > kMaxPixels) {
    arguments.refuse("size", proto::concat("at most ", kMaxPixels, " pixels in all"));
  }
  return {sides.front(), sides.back()};
}

/// Its choices are in the order of Filter.
inline Parameter interpolation_parameter() {
  return Parameter::choice("interpolation", {"nearest", "bilinear", "bicubic"}).by_default("bilinear");
}

/// It can only be true. It exists so that torchvision's arguments can be copied as they are.
inline Parameter antialias_parameter() { return Parameter::flag("antialias").by_default(true); }

/// Reads `interpolation` and `antialias`.
inline Filter read_filter(const proto::Arguments& arguments) {
  if (!arguments.flag("antialias")) arguments.refuse("antialias", "true, as it always is in Pillow");
  return static_cast<Filter>(arguments.choice("interpolation"));
}

/// Draws where a crop of length `inner` starts within the length `outer`.
inline std::int64_t draw_offset(common::Draws& draws, std::int64_t outer, std::int64_t inner) {
  return static_cast<std::int64_t>(draws.below(outer - inner + 1));
}

}  // namespace stoker::daemon
