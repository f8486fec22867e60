#pragma once

#include "daemon/image/kernels/bitmap.hpp"
#include "daemon/image/kernels/exact_taps.hpp"

// The two passes of a resize that gives Pillow's very bytes. Each returns some positions of the resized axis,
// and takes an image that holds exactly `axis.sources_of(positions)` along that axis.

namespace stoker::daemon::kernels {

Bitmap resize_across(const Bitmap& image, const AxisResize& axis, Interval positions);
Bitmap resize_down(const Bitmap& image, const AxisResize& axis, Interval positions);

}  // namespace stoker::daemon::kernels
