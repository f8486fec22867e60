#pragma once

// Random draws that are not uniform. The stream for a seed must never change, so these do not come from a
// library whose algorithms may.

#include <cstddef>
#include <span>

#include "common/random.hpp"

namespace stoker::daemon {

/// Returns a number with mean 0 and standard deviation 1.
double draw_normal(common::Draws& draws);
/// Fills `out` with such numbers, much more quickly. Each is one of 16,384 equally likely quantiles.
void draw_normals(common::Draws& draws, std::span<float> out);
/// Returns a number from the beta distribution whose two parameters are both `alpha`.
double draw_beta(common::Draws& draws, double alpha);
/// Returns an index, with a probability in proportion to its weight. At least one weight must be positive.
std::size_t draw_index(common::Draws& draws, std::span<const double> weights);

/// Returns the value or its negative, with equal chances.
inline double with_random_sign(common::Draws& draws, double value) {
  return draws.uniform() < 0.5 ? -value : value;
}

}  // namespace stoker::daemon
