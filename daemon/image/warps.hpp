#pragma once

// The matrices of rotations and other affine warps. A result's bytes depend on how these round, so they
// compute in the order in which Pillow and torchvision do. All angles are in degrees.

#include <optional>
#include <span>

#include "daemon/image/pending_image.hpp"

namespace stoker::daemon {

/// Shears an image, then rotates it clockwise and scales it about the centre, and then shifts it.
struct AffineWarp {
  Point centre{};
  double angle = 0;
  Point shift{};
  double scale = 1;
  Point shear{};
};

kernels::AffineMatrix matrix_of(const AffineWarp& warp);

/// Turns an image anticlockwise.
struct Rotation {
  double angle = 0;
  bool expand = false;            ///< Whether the result is large enough to hold all of the image.
  std::optional<Point> centre{};  ///< By default it is the middle of the image.
};

/// `filter` and `fill` are those of warp_image. Throws BadSample.
void rotate_image(PendingImage& image, const Rotation& rotation, Filter filter, std::span<const double> fill);

inline Point middle_of(Size size) {
  return {static_cast<double>(size.width) / 2, static_cast<double>(size.height) / 2};
}

constexpr double to_radians(double degrees) { return degrees * (std::numbers::pi / 180); }

}  // namespace stoker::daemon
