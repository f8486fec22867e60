#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/image/kernels/bitmap.hpp"

// Kernels that work on each pixel by itself. They give Pillow's very bytes.

namespace stoker::daemon::kernels {

/// Returns the ITU-R 601 luma of an image with three or four bands.
Bitmap to_grey(const Bitmap& image);
/// This and its inverse take an image with three bands.
Bitmap rgb_to_hsv(const Bitmap& image);
/// `hue_shift` is first added to each hue, modulo 256.
Bitmap hsv_to_rgb(const Bitmap& image, std::uint8_t hue_shift = 0);
/// Returns `first + amount * (second - first)`. The images must have the same size and bands.
Bitmap blend(const Bitmap& first, const Bitmap& second, float amount);
/// `table` has 256 entries for each band in turn.
Bitmap look_up(const Bitmap& image, std::span<const std::uint8_t> table);
/// Returns 256 counts for each band in turn.
std::vector<std::int64_t> histogram(const Bitmap& image);

}  // namespace stoker::daemon::kernels
