#pragma once

#include <cstdint>

#include "daemon/image/kernels/bitmap.hpp"

namespace stoker::daemon::kernels {

/// With more taps than this, the rounding of each could add up to half a level.
inline constexpr std::int64_t kLargestGaussian = 101;

/// Blurs with a Gaussian that is cut to an odd number of taps along each axis, and reflects the image at its
/// edges. It computes in fixed point, and is within one level of the exact result.
Bitmap gaussian_blur(const Bitmap& image, double deviation, std::int64_t taps_across, std::int64_t taps_down);

}  // namespace stoker::daemon::kernels
