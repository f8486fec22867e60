#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace stoker::daemon {

enum class Filter : std::uint8_t { nearest, bilinear, bicubic, box, hamming, lanczos };

/// Returns how far from its centre a filter reaches, in pixels.
constexpr double support_of(Filter filter) {
  if (filter == Filter::box) return 0.5;
  if (filter == Filter::lanczos) return 3;
  return filter == Filter::bicubic ? 2 : 1;
}

inline double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

/// Returns a filter's weight at a signed distance from its centre. Each step rounds as it does in Pillow.
inline double weight_of(Filter filter, double distance) {
  const double x = std::abs(distance);
  switch (filter) {
    case Filter::box:
      return distance > -0.5 && distance <= 0.5 ? 1 : 0;
    case Filter::bicubic:
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
    case Filter::hamming:
      if (x == 0) return 1;
      return x < 1 ? sinc(x) * (double{0.54F} + double{0.46F} * std::cos(x * std::numbers::pi)) : 0;
    case Filter::lanczos:
      return distance >= -3 && distance < 3 ? sinc(distance) * sinc(distance / 3) : 0;
    default:
      return x < 1 ? 1 - x : 0;
  }
}

}  // namespace stoker::daemon
