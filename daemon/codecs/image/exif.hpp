#pragma once

#include <cstdint>
#include <span>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// How stored pixels become upright: mirror the stored axes, then swap them.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;

  /// From the value of the tag that EXIF and TIFF share. An unknown one means upright.
  static Orientation from_tag(std::size_t tag);
  /// From an EXIF block, with or without its "Exif" prefix. One that is broken or empty means upright.
  static Orientation from_exif(std::span<const std::uint8_t> exif);

  [[nodiscard]] bool upright() const { return !mirror_x && !mirror_y && !transpose; }
  /// Where a window of the upright image lies in the stored one, whose size is given.
  [[nodiscard]] Rect stored(Rect window, std::int64_t width, std::int64_t height) const;
  /// Copies the stored pixels of the upright `window` into `scratch`, upright.
  Raster turn(const Raster& pixels, const Rect& window, Scratch& scratch) const;
};

}  // namespace stoker::daemon
