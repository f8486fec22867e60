#pragma once

#include <cstdint>
#include <vector>

#include "daemon/image/axis.hpp"

namespace stoker::daemon {

/// A part of one axis of the base.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The least of the base that the axis reads. Where it is all fill, that is one position.
Stretch footprint(const Axis& axis);

/// Pillow's filter weights for each position of an axis's result. All positions have the same number,
/// some of them zero, and none reaches outside the footprint. Those of a fill are all zero.
class Taps {
 public:
  void compute(const Axis& axis);

  [[nodiscard]] std::int64_t count() const { return count_; }
  /// For each position, where its taps start, counted from the start of the footprint.
  [[nodiscard]] const std::vector<std::int32_t>& starts() const { return starts_; }
  [[nodiscard]] const double* weights(std::int64_t position) const { return &weights_[position * count_]; }

  /// The precision of fixed-point weights. It depends on the scale alone, so a crop does not change it.
  [[nodiscard]] int bits() const { return bits_; }
  /// The kernels take taps two at a time.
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
