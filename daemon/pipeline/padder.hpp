#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>

#include "daemon/image/value_map.hpp"

namespace stoker::daemon {

/// How pad_sequence fills a sequence out.
struct Padder {
  double value = 0;
  std::int64_t multiple = 1;
  std::optional<std::int64_t> whole{};  ///< The value, if it is an integer, which a double may round.

  [[nodiscard]] std::int64_t round_up(std::int64_t steps) const {
    return (steps + multiple - 1) / multiple * multiple;
  }

  /// What the value becomes in that dtype.
  [[nodiscard]] double value_as(proto::DType dtype) const {
    std::uint64_t stored = 0;
    double back = 0;
    convert(&value, proto::DType::float64, &stored, dtype, 1);
    convert(&stored, dtype, &back, proto::DType::float64, 1);
    return back;
  }

  /// Whether the dtype has the value, or is a float, which rounds it.
  [[nodiscard]] bool suits(proto::DType dtype) const { return is_float(dtype) || value_as(dtype) == value; }

  /// Whether the dtype does more to the value than round its fraction to a float's precision.
  [[nodiscard]] bool changes_in(proto::DType dtype) const {
    const double stored = value_as(dtype);
    const bool only_rounded = is_float(dtype) && !whole && stored != 0 && !std::isinf(stored);
    return stored != value && !only_rounded;
  }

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
};

/// Of one step along a shape's first dimension.
inline std::int64_t step_bytes(proto::DType dtype, proto::Shape shape) {
  shape[0] = 1;
  return static_cast<std::int64_t>(shape.bytes(dtype));
}

}  // namespace stoker::daemon
