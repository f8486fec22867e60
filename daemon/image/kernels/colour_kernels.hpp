#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/image/kernels/bitmap.hpp"

// Kernels that work on each pixel by itself. They give Pillow's very bytes.

namespace stoker::daemon::kernels {

/// Returns the ITU-R 601 luma of an image with three or four bands.
Bitmap to_grey(const Bitmap& image);
/// Returns the sum of the luma of all pixels, or of the levels of an image with one band.
std::int64_t sum_of_grey(const Bitmap& image);
/// Blends each pixel of an RGB image with its luma, as blend() would.
Bitmap blend_with_grey(const Bitmap& image, float amount);
/// This and its inverse take an image with three bands.
Bitmap rgb_to_hsv(const Bitmap& image);
Bitmap hsv_to_rgb(const Bitmap& image);
/// Converts an RGB image to HSV, adds to each hue modulo 256, and converts it back.
Bitmap add_to_hue(const Bitmap& image, std::uint8_t shift);
/// Returns `first + amount * (second - first)`. The images must have the same size and bands.
Bitmap blend(const Bitmap& first, const Bitmap& second, float amount);
/// `table` has 256 entries for each band in turn.
Bitmap look_up(const Bitmap& image, std::span<const std::uint8_t> table);
/// Returns 256 counts for each band in turn.
std::vector<std::int64_t> histogram(const Bitmap& image);

}  // namespace stoker::daemon::kernels
