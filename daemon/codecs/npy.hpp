#pragma once

// NumPy's .npy format, for the sources and the op that read it.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "proto/field.hpp"

namespace stoker::daemon {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// A view of an array as a file stores it, with any order of axes, any byte order and any alignment.
struct NpyValues {
  const char* data = nullptr;
  proto::Shape shape;
  std::array<std::uint64_t, proto::Shape::kMaxRank> strides{};  ///< The strides are in bytes.
  proto::DType dtype = proto::DType::uint8;
  bool swapped = false;

  /// Returns the first sub-array along the first axis.
  [[nodiscard]] NpyValues front() const {
    NpyValues row{data, proto::Shape(shape.dims().subspan(1)), {}, dtype, swapped};
    std::copy(strides.begin() + 1, strides.end(), row.strides.begin());
    return row;
  }

  /// Returns whether the values are contiguous in C order.
  [[nodiscard]] bool contiguous() const {
    std::uint64_t bytes = size_of(dtype);
    for (std::size_t axis = shape.rank(); axis-- > 0; bytes *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != bytes) return false;
    }
    return true;
  }

  /// Returns the values that lie `shift` bytes further on, contiguous, aligned and in native byte order. They
  /// are copied to `scratch` unless the file already stores them that way.
  const std::byte* dense(std::vector<std::byte>& scratch, std::uint64_t shift = 0) const {
    const std::size_t width = size_of(dtype);
    const auto* from = reinterpret_cast<const std::byte*>(data) + shift;
    const bool in_order = contiguous();
    if (in_order && !swapped && (reinterpret_cast<std::uintptr_t>(from) & (width - 1)) == 0) return from;
    return copy(from, in_order, scratch);
  }

 private:
  const std::byte* copy(const std::byte* from, bool in_order, std::vector<std::byte>& scratch) const;
};

/// A plain array, or one named part of a structured array's records.
struct NpyColumn {
  std::string name;          ///< The part's name. Nested names are joined by dots.
  std::uint64_t offset = 0;  ///< The part's offset in a record.
  /// Whether the values are strings. The last axis then counts their characters, which are bytes as uint8 or
  /// code points as uint32.
  bool strings = false;
  bool scalar = false;  ///< Whether the array has no dimensions.
  NpyValues values;
};

/// Replaces `columns` with the columns of `file`, which must outlive them. Throws BadSample, whose message
/// starts with `subject`.
void parse_npy(std::string_view file, std::string_view subject, std::vector<NpyColumn>& columns);

/// Parses a file that a spec names, and returns at least one column. Throws BadSpec.
std::vector<NpyColumn> parse_npy_file(std::string_view file, std::string_view path);

}  // namespace stoker::daemon
