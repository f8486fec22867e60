#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "proto/field.hpp"

namespace stoker::daemon {

constexpr std::int64_t bytes_of(proto::DType dtype) {
  return static_cast<std::int64_t>(proto::size_of(dtype));
}

constexpr bool is_float(proto::DType dtype) {
  return dtype >= proto::DType::float16 && dtype <= proto::DType::float64;
}

/// Converts values, which need not be aligned, as NumPy's astype does. Where that is undefined, a float
/// saturates at an integer type's limits, and NaN becomes 0.
void convert(const void* in, proto::DType from, void* out, proto::DType to, std::int64_t count);

class SampleWarning;

/// An op that changes each value by itself: a cast, with a mean a normalisation, or with a scale a
/// quantisation.
struct ValueMap {
  proto::DType to = proto::DType::float32;
  std::vector<float> mean;       ///< Empty, one for all channels, or one for each.
  std::vector<float> deviation;  ///< As long as the mean.
  double scale = 0;
  int zero_point = 0;
  std::shared_ptr<SampleWarning> warning{};  ///< A cast gives it for a value that does not fit.

  /// Maps `count` values, whose channels are interleaved. `out` is aligned, and apart from `in`.
  void apply(const void* in, proto::DType from, void* out, std::int64_t count) const;

  /// Whether it is a cast that has yet to warn, and `to` lacks some values of `from`.
  [[nodiscard]] bool must_check(proto::DType from) const;
  /// Gives the warning if the cast does more to one of the values than round it or drop its fraction.
  /// apply() calls it where it must.
  void check(const void* in, proto::DType from, std::int64_t count) const;
};

}  // namespace stoker::daemon
