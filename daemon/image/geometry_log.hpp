#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/axis.hpp"

namespace stoker::daemon {

struct Size {
  std::int64_t height = 0;
  std::int64_t width = 0;

  bool operator==(const Size&) const = default;
};

struct Padding {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t right = 0;
  std::int64_t bottom = 0;

  bool operator==(const Padding&) const = default;
};

/// The geometry that a field went through, for others to follow.
struct GeometryLog {
  struct Flip {};
  struct Pad {
    Padding padding;
    PaddingMode mode;
  };
  /// A window is a crop, and a size a resize.
  using Action = std::variant<Rect, Flip, Pad, Size>;
  struct Step {
    Size from;
    Action action;
  };

  std::optional<Size> size;  ///< What is known at open of where it ends, if the field has any geometry op.
  std::vector<Step> steps;   ///< Of the sample in hand. Whoever runs the chains clears them.
};

/// Of the fields that are followed, by name.
using GeometryLogs = std::map<std::string, GeometryLog>;

}  // namespace stoker::daemon
