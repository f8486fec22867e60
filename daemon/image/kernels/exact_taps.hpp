#pragma once

#include <cstdint>
#include <vector>

#include "daemon/image/kernels/filter.hpp"
#include "daemon/image/render/filter_taps.hpp"

namespace stoker::daemon {

/// How Pillow resizes one axis: the stretch from `start` to `end` of `length` pixels becomes `size` pixels.
struct AxisResize {
  std::int64_t length = 0;
  float start = 0;
  float end = 0;
  std::int64_t size = 0;
  Filter filter = Filter::bilinear;

  /// Returns whether Pillow skips the pass for this axis.
  [[nodiscard]] bool is_identity() const {
    return size == length && start == 0 && end == static_cast<float>(size);
  }
  /// Returns the source pixels that some positions of the result depend on.
  [[nodiscard]] Interval sources_of(Interval positions) const;
};

/// Pillow's 22-bit weights for some positions of a resized axis. A weight is split into a high and a low
/// part, each of which fits an int16, and every position has the same even number of them.
struct ExactTaps {
  static constexpr int kBits = 22;
  static constexpr int kLowBits = 11;

  /// The parts of two neighbouring weights. The first weight's is in the lower half of each word.
  struct Pair {
    std::int32_t high = 0;
    std::int32_t low = 0;
  };

  ExactTaps(const AxisResize& axis, Interval positions);

  [[nodiscard]] const Pair* pairs_of(std::int64_t position) const { return &weights[position * pairs]; }
  [[nodiscard]] std::int32_t weight(std::int64_t position, std::int64_t tap) const;

  std::int64_t count = 1;  ///< The number of taps. If it is odd, a weight of zero completes the last pair.
  std::int64_t pairs = 0;
  std::vector<std::int32_t> starts;  ///< They count from the first of `axis.sources_of(positions)`.
  std::vector<Pair> weights;
};

}  // namespace stoker::daemon
