#pragma once

#include <array>

#include "daemon/image/kernels/bitmap.hpp"

// Kernels that mix each pixel with its neighbours. They give Pillow's very bytes.

namespace stoker::daemon::kernels {

/// The time of box_blur grows with its radius. Beyond this radius, Pillow's own blur is quicker.
inline constexpr float kLargestBoxRadius = 40;

/// Returns the radius of the box that approximates a Gaussian when it is applied `passes` times.
float box_radius_for(float deviation, int passes);
/// Averages over a box `passes` times along each axis. The pixels at its ends count by the radius's fraction.
Bitmap box_blur(const Bitmap& image, float radius_across, float radius_down, int passes);
/// Applies 3 x 3 weights, whose first row is for the pixels below. The outermost pixels stay as they are.
Bitmap convolve(const Bitmap& image, const std::array<float, 9>& weights, float offset);

}  // namespace stoker::daemon::kernels
