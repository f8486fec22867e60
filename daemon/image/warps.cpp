#include "daemon/image/warps.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "daemon/image/geometry.hpp"

namespace stoker::daemon {
namespace {

kernels::AffineMatrix as_matrix(const AffineMap& map) {
  return {map.xx, map.xy, map.dx, map.yx, map.yy, map.dy};
}

/// Returns the number with 15 decimals, which makes the sine and the cosine of a right angle exact.
double with_15_decimals(double value) {
  std::array<char, 24> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, 15).ptr;
  std::from_chars(digits.data(), end, value);
  return value;
}

/// Makes a rotation that only moves whole pixels, and returns false for any other.
bool turn_by_right_angles(PendingImage& image, double angle, bool expand, std::span<const double> fill) {
  const Size size = image.size();
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  if (angle == 180) {
    warp_image(image, {-1, 0, width, 0, -1, height}, size, Filter::nearest, fill);
    return true;
  }
  if ((angle != 90 && angle != 270) || (!expand && width != height)) return angle == 0;
  const kernels::AffineMatrix left{0, -1, width, 1, 0, 0};
  const kernels::AffineMatrix right{0, 1, 0, -1, 0, height};
  warp_image(image, angle == 90 ? left : right, {size.width, size.height}, Filter::nearest, fill);
  return true;
}

}  // namespace

kernels::AffineMatrix matrix_of(const AffineWarp& warp) {
  const double turn = to_radians(warp.angle);
  const double shear_down = to_radians(warp.shear.y);
  const double slant = std::tan(to_radians(warp.shear.x));
  // These are the images of the two axes' unit vectors. They span an area of 1, so the inverse needs no
  // division.
  const Point across{std::cos(turn - shear_down) / std::cos(shear_down),
                     std::sin(turn - shear_down) / std::cos(shear_down)};
  const Point down{-(across.x * slant + std::sin(turn)), std::cos(turn) - across.y * slant};
  AffineMap map{down.y / warp.scale,    -down.x / warp.scale,  0,
                -across.y / warp.scale, across.x / warp.scale, 0};
  const Point moved{warp.centre.x + warp.shift.x, warp.centre.y + warp.shift.y};
  map.dx = warp.centre.x - map.xx * moved.x - map.xy * moved.y;
  map.dy = warp.centre.y - map.yx * moved.x - map.yy * moved.y;
  return as_matrix(map);
}

void rotate_image(PendingImage& image, const Rotation& rotation, Filter filter,
                  std::span<const double> fill) {
  double angle = std::fmod(rotation.angle, 360);
  if (angle < 0) angle += 360;
  if (!rotation.centre && turn_by_right_angles(image, angle, rotation.expand, fill)) return;

  const Size from = image.size();
  const Point centre = rotation.centre.value_or(middle_of(from));
  const double cosine = with_15_decimals(std::cos(to_radians(angle)));
  const double sine = with_15_decimals(std::sin(to_radians(angle)));
  AffineMap map{cosine, -sine, 0, sine, cosine, 0};
  const Point turned = map(Point{-centre.x, -centre.y});
  map.dx = turned.x + centre.x;
  map.dy = turned.y + centre.y;
  Size to = from;
  if (rotation.expand) {
    const Box reach = map(Box{{0, 0}, {static_cast<double>(from.width), static_cast<double>(from.height)}});
    to = {static_cast<std::int64_t>(std::ceil(reach.bottom_right.y) - std::floor(reach.top_left.y)),
          static_cast<std::int64_t>(std::ceil(reach.bottom_right.x) - std::floor(reach.top_left.x))};
    const Point origin = map(middle_of({from.height - to.height, from.width - to.width}));
    map.dx = origin.x;
    map.dy = origin.y;
  }
  warp_image(image, as_matrix(map), to, filter, fill);
}

}  // namespace stoker::daemon
