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
  [[nodiscard]] double weight(std::int64_t position, std::int64_t tap) const {
    return weights_[tap * std::ssize(starts_) + position];
  }

  /// Returns the fraction bits of fixed-point weights. They depend only on the scale, and not on a crop.
  [[nodiscard]] int bits() const { return bits_; }
  /// Returns the number of pairs of taps, since the kernels take two at a time.
  [[nodiscard]] std::int64_t pairs() const { return (count_ + 1) / 2; }
  /// Computes the fixed-point weights. Those of a position add up to exactly one, so a flat area stays flat.
  void round();
  /// Returns one pair of those for each position, as words with the first weight in their lower halves.
  [[nodiscard]] const std::int32_t* rounded(std::int64_t pair) const {
    return &rounded_[pair * starts_.size()];
  }

 private:
  std::int64_t count_ = 0;
  int bits_ = 0;
  std::vector<std::int32_t> starts_;
  /// These two have the first tap of every position, then the second, and so on, so that their loops
  /// vectorise.
  std::vector<double> weights_;
  std::vector<std::int32_t> rounded_;
  std::vector<double> scratch_;
};

}  // namespace stoker::daemon
