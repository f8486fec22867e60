#pragma once

#include <cstdint>
#include <span>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// Describes how stored pixels become upright: first the stored axes are mirrored, and then they are swapped.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;

  /// Converts the value of the orientation tag that EXIF and TIFF share. An unknown value means upright.
  static Orientation from_tag(std::size_t tag);
  /// Reads an EXIF block, with or without its "Exif" prefix. A damaged or empty block means upright.
  static Orientation from_exif(std::span<const std::uint8_t> exif);

  [[nodiscard]] bool upright() const { return !mirror_x && !mirror_y && !transpose; }
  /// Returns where a window of the upright image lies in the stored image, whose size is given.
  [[nodiscard]] Rect stored(Rect window, std::int64_t width, std::int64_t height) const;
  /// Copies the stored pixels of the upright `window` into `scratch`, and turns them upright on the way.
  Raster make_upright(const Raster& pixels, const Rect& window, Scratch& scratch) const;
};

}  // namespace stoker::daemon
