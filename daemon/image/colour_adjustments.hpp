#pragma once

#include <cstdint>

#include "daemon/image/kernels/bitmap.hpp"

// Changes of colour, for grey and RGB images. They give the bytes that torchvision and timm get from Pillow,
// and may return their argument.

namespace stoker::daemon {

Bitmap grey_to_rgb(const Bitmap& grey);
/// Makes the image grey, and keeps its number of bands.
Bitmap remove_colour(const Bitmap& image);

/// A factor of 1 changes nothing. One of 0 gives black, the mean grey, each pixel's grey, or a slight blur.
Bitmap adjust_brightness(const Bitmap& image, float factor);
Bitmap adjust_contrast(const Bitmap& image, float factor);
Bitmap adjust_saturation(const Bitmap& image, float factor);
Bitmap adjust_sharpness(const Bitmap& image, float factor);
/// Adds to each pixel's hue, of which 256 levels make a turn.
Bitmap shift_hue(const Bitmap& image, std::uint8_t levels);

/// Stretches each band so that it reaches from 0 to 255.
Bitmap stretch_contrast(const Bitmap& image);
/// Flattens each band's histogram.
Bitmap equalize(const Bitmap& image);

/// Inverts the levels from the threshold up.
constexpr std::uint8_t solarized(std::uint8_t level, double threshold) {
  return level < threshold ? level : 255 - level;
}

}  // namespace stoker::daemon
