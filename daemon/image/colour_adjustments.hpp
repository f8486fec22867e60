#pragma once

#include <cstdint>

#include "daemon/image/kernels/bitmap.hpp"

// The steps of colour jitter, for RGB images. They give the bytes that torchvision gets from Pillow.

namespace stoker::daemon {

Bitmap grey_to_rgb(const Bitmap& grey);
/// A factor of 1 changes nothing, and one of 0 gives black, the mean grey, or each pixel's grey.
Bitmap adjust_brightness(const Bitmap& image, float factor);
Bitmap adjust_contrast(const Bitmap& image, float factor);
Bitmap adjust_saturation(const Bitmap& image, float factor);
/// Adds to each pixel's hue, of which 256 levels make a turn.
Bitmap shift_hue(const Bitmap& image, std::uint8_t levels);

}  // namespace stoker::daemon
