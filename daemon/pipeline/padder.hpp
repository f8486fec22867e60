#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "daemon/image/value_map.hpp"

namespace stoker::daemon {

/// Says how pad_sequence lengthens a sequence.
struct Padder {
  double value = 0;
  std::int64_t multiple = 1;
  std::optional<std::int64_t> whole{};  ///< The exact value if it is an integer, since a double may round it.

  [[nodiscard]] std::int64_t round_up(std::int64_t steps) const {
    return (steps + multiple - 1) / multiple * multiple;
  }

  /// Returns whether the dtype can hold the value. A float always can, by rounding it.
  [[nodiscard]] bool suits(proto::DType dtype) const {
    return is_float(dtype) || stored_value(value, dtype) == value;
  }

  /// Returns whether the dtype does more to the value than round its fraction to a float's precision.
  [[nodiscard]] bool changes_in(proto::DType dtype) const {
    return whole ? stored_value(value, dtype) != value : changes_when_stored(value, dtype);
  }

  /// Fills `bytes` bytes with copies of the value.
  void fill(proto::DType dtype, std::byte* out, std::int64_t bytes) const {
    if (bytes == 0) return;
    if (whole && !is_float(dtype)) {
      convert(&*whole, proto::DType::int64, out, dtype, 1);
    } else {
      convert(&value, proto::DType::float64, out, dtype, 1);
    }
    for (std::int64_t done = bytes_of(dtype); done < bytes; done *= 2)
      std::memcpy(out + done, out, std::min(done, bytes - done));
  }

  /// Copies a sequence to the start of `out`, and fills the rest of `out` with the value.
  void pad(proto::DType dtype, std::span<const std::byte> sequence, std::span<std::byte> out) const {
    std::ranges::copy(sequence, out.begin());
    fill(dtype, out.data() + sequence.size(), std::ssize(out) - std::ssize(sequence));
  }
};

/// Returns the size of one step along a shape's first dimension.
inline std::int64_t step_bytes(proto::DType dtype, proto::Shape shape) {
  shape[0] = 1;
  return static_cast<std::int64_t>(shape.bytes(dtype));
}

}  // namespace stoker::daemon
