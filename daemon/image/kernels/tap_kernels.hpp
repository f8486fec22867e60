#pragma once

#include <cstdint>
#include <span>

#include "daemon/image/kernels/filter.hpp"

// The loops that compute a resize's weights. Each works on all positions of the result at once, and has the
// first tap of every position, then the second, and so on.

namespace stoker::daemon::kernels {

/// Where a filter lies for each position of the result. The pixels are whole numbers.
struct TapPlacement {
  std::span<const double> centres;
  const double* starts;  ///< The source pixel of the first tap.
  const double* firsts;  ///< The source pixels from the first up to the end are under the filter.
  const double* ends;
};

/// Writes the filter's weights for one tap, or 0 where it is not under the filter. `shrink` scales the
/// distances.
void weigh_tap(const TapPlacement& placement, std::int64_t tap, Filter filter, double shrink, double* out);
/// Scales the weights of each position so that they add up to one, unless they are all zero. `sums` is room
/// for each position.
void scale_to_one(std::span<double> weights, std::span<double> sums);
/// Writes the weights with that many bits of fraction, two to a word. It rounds their running sums, which
/// keeps the total.
void round_pairs(std::span<const double> weights, int bits, std::span<double> sums, std::int32_t* out);

}  // namespace stoker::daemon::kernels
