#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/image/kernels/bitmap.hpp"
#include "daemon/image/kernels/filter.hpp"

// Kernels that look up each pixel of the result somewhere in an image. They give Pillow's very bytes. A pixel
// of `out` whose source lies outside the image stays as it is.

namespace stoker::daemon::kernels {

/// Maps a point of the result to one of the image: (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
using AffineMatrix = std::array<double, 6>;

/// Returns whether every corner of a result of this size maps into the range that warp() takes.
bool can_warp(const AffineMatrix& matrix, std::int64_t width, std::int64_t height);
/// The filter must be nearest, bilinear or bicubic.
void warp(const Bitmap& image, const AffineMatrix& matrix, Filter filter, const Bitmap& out);

/// Returns the nearest source pixel for each of `count` positions that are `step` apart, or -1 for one that
/// lies outside the `length` pixels.
std::vector<std::int64_t> nearest_sources(double origin, double step, std::int64_t count,
                                          std::int64_t length);
/// Copies the pixels at these columns and rows.
void pick(const Bitmap& image, const std::vector<std::int64_t>& columns,
          const std::vector<std::int64_t>& rows, const Bitmap& out);

}  // namespace stoker::daemon::kernels
