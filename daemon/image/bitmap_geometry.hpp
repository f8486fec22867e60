#pragma once

// The geometry steps that a plan cannot express, and which compute the image at once. They add nothing to the
// geometry log, so ops reach them through geometry.hpp. Both may throw BadSample.

#include <span>

#include "daemon/image/pending_image.hpp"

namespace stoker::daemon {

void resize_exactly(PendingImage& image, Size to, Filter filter);
void warp_pixels(PendingImage& image, const kernels::AffineMatrix& matrix, Size to, Filter filter,
                 std::span<const double> fill);

}  // namespace stoker::daemon
