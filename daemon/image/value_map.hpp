#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/tensor.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// The number of values that a uint8 can have, each of which is called a *level*.
inline constexpr std::int64_t kLevels = 256;

constexpr std::int64_t bytes_of(proto::DType dtype) {
  return static_cast<std::int64_t>(proto::size_of(dtype));
}

constexpr bool is_float(proto::DType dtype) {
  return dtype >= proto::DType::float16 && dtype <= proto::DType::float64;
}

/// Converts values, which need not be aligned, as NumPy's astype does. Where that is undefined, a float
/// saturates at an integer type's limits, and NaN becomes 0.
void convert(const void* in, proto::DType from, void* out, proto::DType to, std::int64_t count);

/// Replaces the contents of `numbers` with all of a tensor's values.
void read_as_doubles(const common::TensorView& tensor, std::vector<double>& numbers);

/// Fills `out` with pixels that lie `pixel_bytes` apart. `values` has one number, or one for each channel.
void repeat_pixel(std::span<const double> values, proto::DType dtype, std::int64_t channels,
                  std::span<std::uint8_t> out, std::int64_t pixel_bytes);

/// Returns what a number becomes when it is stored in that dtype.
double stored_value(double value, proto::DType dtype);

/// Returns whether storing a number in that dtype does more than round it to a float's precision.
bool changes_when_stored(double value, proto::DType dtype);

class SampleWarning;

/// A function that is applied to each value by itself. It is a normalisation if it has a mean, a quantisation
/// if it has a scale, and otherwise a cast.
struct ValueMap {
  proto::DType to = proto::DType::float32;
  std::vector<float> mean;       ///< It is empty, or has one number for all channels or one for each.
  std::vector<float> deviation;  ///< It is as long as the mean.
  double scale = 0;
  int zero_point = 0;
  std::shared_ptr<SampleWarning> warning{};  ///< A cast gives it for a value that does not fit.

  /// Returns whether it leaves values of that dtype as they are.
  [[nodiscard]] bool is_identity(proto::DType from) const { return to == from && mean.empty() && scale == 0; }
  /// Returns the number of channels that it treats differently, which is 0 or 1 if it treats all alike.
  [[nodiscard]] std::int64_t channels() const { return std::ssize(mean); }

  /// Maps `count` values, whose channels are interleaved. `out` must be aligned, and not overlap `in`.
  void apply(const void* in, proto::DType from, void* out, std::int64_t count) const;

  /// Returns whether it is a cast that has yet to warn, and `to` lacks some values of `from`.
  [[nodiscard]] bool must_check(proto::DType from) const;
  /// Gives the warning if the cast does more to one of the values than round it or drop its fraction.
  /// apply() calls it if must_check() is true.
  void check(const void* in, proto::DType from, std::int64_t count) const;
};

}  // namespace stoker::daemon
