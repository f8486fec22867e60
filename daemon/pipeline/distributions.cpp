#include "daemon/pipeline/distributions.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace stoker::daemon {
namespace {

constexpr unsigned kQuantileBits = 14;

/// Returns the logarithm of a uniform number in (0, 1].
double draw_log_uniform(common::Draws& draws) { return std::log(1 - draws.uniform()); }

/// Returns the logarithm of a gamma variate, which itself would underflow for a small shape. The method is
/// that of Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
double draw_log_gamma(common::Draws& draws, double shape) {
  const double boost = shape < 1 ? draw_log_uniform(draws) / shape : 0;
  const double mode = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double normal = draw_normal(draws);
    const double root = 1 + normal / std::sqrt(9 * mode);
    const double cube = root * root * root;
    if (root > 0 && draw_log_uniform(draws) < normal * normal / 2 + mode * (1 - cube + std::log(cube)))
      return std::log(mode * cube) + boost;
  }
}

/// Finds each quantile by Newton's method, starting from the one before.
std::vector<float> normal_quantiles() {
  constexpr std::size_t kCount = 1U << kQuantileBits;
  constexpr int kSteps = 8;
  std::vector<float> quantiles(kCount);
  double x = 0;
  for (std::size_t i = kCount / 2; i < kCount; ++i) {
    const double tail = (static_cast<double>(kCount - i) - 0.5) / kCount;
    for (int step = 0; step < kSteps; ++step) {
      const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
      x += (std::erfc(x / std::numbers::sqrt2) / 2 - tail) / density;
    }
    quantiles[i] = static_cast<float>(x);
    quantiles[kCount - 1 - i] = -quantiles[i];
  }
  return quantiles;
}

}  // namespace

double draw_normal(common::Draws& draws) {
  const double radius = std::sqrt(-2 * draw_log_uniform(draws));
  return radius * std::cos(draws.uniform(0, 2 * std::numbers::pi));
}

void draw_normals(common::Draws& draws, std::span<float> out) {
  static const std::vector<float> quantiles = normal_quantiles();
  constexpr std::size_t kPerDraw = 64 / kQuantileBits;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < out.size(); ++i) {
    bits = i % kPerDraw == 0 ? draws.bits() : bits >> kQuantileBits;
    out[i] = quantiles[bits % (1U << kQuantileBits)];
  }
}

double draw_beta(common::Draws& draws, double alpha) {
  const double first = draw_log_gamma(draws, alpha);
  return 1 / (1 + std::exp(draw_log_gamma(draws, alpha) - first));
}

std::size_t draw_index(common::Draws& draws, std::span<const double> weights) {
  double left = draws.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  std::size_t chosen = 0;
  for (std::size_t index = 0; index < weights.size() && left >= 0; ++index) {
    if (weights[index] > 0) chosen = index;
    left -= weights[index];
  }
  return chosen;
}

}  // namespace stoker::daemon
