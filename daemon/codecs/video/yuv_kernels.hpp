#pragma once

#include <array>
#include <cstdint>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::kernels {

/// A view of a frame whose Y, U and V each have a plane. 64 bytes after any row may be read.
struct YuvFrame {
  std::array<const std::uint8_t*, 3> planes{};
  std::array<std::int64_t, 3> row_bytes{};
  std::int64_t width = 0;
  std::int64_t height = 0;
  int bits = 8;  ///< It is 8, or else up to 14 in the low bits of a uint16.
  /// These two say whether U and V have half as many columns, and half as many rows. Such a side is even.
  bool half_width = false;
  bool half_height = false;
};

/// Converts 8-bit levels, with U and V centred on zero: red is `luma * (Y - black) + red_v * V`, and so on.
struct YuvMatrix {
  double black = 0;
  double luma = 1;
  double red_v = 0;
  double green_u = 0;
  double green_v = 0;
  double blue_u = 0;
};

/// Converts a window of the frame to rgba8 in `pixels`, and returns them. U and V are enlarged with
/// libswscale's bicubic filter. A pixel is the same in every window, and on every CPU.
Raster yuv_to_rgba8(const YuvFrame& frame, const YuvMatrix& matrix, const Rect& window, Scratch& pixels,
                    Scratch& rows);

}  // namespace stoker::daemon::kernels
