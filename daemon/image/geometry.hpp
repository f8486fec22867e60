#pragma once

// The geometry steps from which ops are built. Each edits the image's plan and adds a step to its geometry
// log. Any of them may throw BadSample.

#include <cstdint>
#include <span>

#include "daemon/image/pending_image.hpp"

namespace stoker::daemon {

struct Padding {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t right = 0;
  std::int64_t bottom = 0;

  bool operator==(const Padding&) const = default;
};

/// How an image is resized.
struct Resampling {
  Filter filter = Filter::bilinear;
  bool antialias = true;
  /// Whether to give Pillow's very bytes, which takes passes of its own and needs an image that fits a
  /// bitmap.
  bool exact = false;
};

/// `window` must lie within the image.
void crop_image(PendingImage& image, const Rect& window);

/// Mirrors the image from left to right.
void flip_image(PendingImage& image);
/// Mirrors the image from top to bottom.
void flip_image_vertically(PendingImage& image);

/// Only constant padding uses `fill`, which must last until the image is rendered.
void pad_image(PendingImage& image, const Padding& padding, PaddingMode mode, std::span<const double> fill);

void resize_image(PendingImage& image, Size to, const Resampling& how);

/// Gives each pixel of the result the value at the position that the matrix maps it to, as Pillow does, or
/// `fill` if that lies outside. The filter is nearest, or else bilinear or bicubic for an image that fits a
/// bitmap.
void warp_image(PendingImage& image, const kernels::AffineMatrix& matrix, Size to, Filter filter,
                std::span<const double> fill);

/// Repeats another image's step on a mask of the size `step.from`. It never blends values, so the mask gains
/// none but `fill`. The step must be one that the functions above log.
void repeat_on_mask(PendingImage& mask, const GeometryStep& step, std::span<const double> fill);

}  // namespace stoker::daemon
