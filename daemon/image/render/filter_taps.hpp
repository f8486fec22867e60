#pragma once

#include <cstdint>
#include <vector>

#include "daemon/image/render/axis_sampling.hpp"

namespace stoker::daemon {

/// A range of positions along one axis of the base.
struct Interval {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Returns the smallest interval of the base that the axis reads. It has one position if all is fill.
Interval footprint(const AxisSampling& axis);

/// Pillow's filter weights, or *taps*, for each position of an axis's result. Every position has the same
/// number of taps, some of which may be zero, and none reaches outside the footprint. The taps of a
/// position that holds the fill are all zero.
class FilterTaps {
 public:
  void compute(const AxisSampling& axis);

  [[nodiscard]] std::int64_t count() const { return count_; }
  /// Returns, for each position, where its taps start, counted from the start of the footprint.
  [[nodiscard]] const std::vector<std::int32_t>& starts() const { return starts_; }
  [[nodiscard]] const double* weights(std::int64_t position) const { return &weights_[position * count_]; }

  /// Returns the fraction bits of fixed-point weights. They depend only on the scale, and not on a crop.
  [[nodiscard]] int bits() const { return bits_; }
  /// Returns the number of pairs of taps, since the kernels take two at a time.
  [[nodiscard]] std::int64_t pairs() const { return (count_ + 1) / 2; }
  /// Writes 2 * pairs() fixed-point weights. They add up to exactly one, so a flat area stays flat.
  void round(std::int64_t position, std::int16_t* out) const;

 private:
  std::int64_t count_ = 0;
  int bits_ = 0;
  std::vector<std::int32_t> starts_;
  std::vector<double> weights_;
};

}  // namespace stoker::daemon
