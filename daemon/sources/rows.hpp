#pragma once

// Helpers with which sources find a row and return its values.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/tensor.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// Formats names such as "data.csv, line 17", and reuses one buffer for them.
class RowName {
 public:
  std::string_view format(std::string_view path, std::string_view unit, std::uint64_t number) {
    std::array<char, 20> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    return text_.assign(path).append(", ").append(unit).append(" ").append(digits.data(),
                                                                           end - digits.data());
  }

 private:
  std::string text_;
};

/// Prefetches a row into the CPU's cache. Under a shuffle, waiting for memory is most of what a small sample
/// costs.
inline void prefetch(const char* start, std::uint64_t bytes) {
  // A CPU can have more requests in flight for its second-level cache than for its first.
  constexpr int kSecondLevel = 2;
  for (std::uint64_t at = 0; at < std::min<std::uint64_t>(bytes, 1024); at += 64)
    __builtin_prefetch(start + at, 0, kSecondLevel);
}

template <class Value>
const std::byte* data_of(const Value* values) {
  return reinterpret_cast<const std::byte*>(values);
}

inline common::TensorView view_of_bytes(std::string_view bytes) {
  return {proto::DType::uint8, {std::ssize(bytes)}, data_of(bytes.data())};
}

/// Returns which of some consecutive ranges holds `id`. `starts` has the first id of each, from 0 on.
inline std::size_t range_holding(const std::vector<std::uint64_t>& starts, std::uint64_t id) {
  return static_cast<std::size_t>(std::ranges::upper_bound(starts, id) - starts.begin() - 1);
}

constexpr bool is_integer(proto::DType dtype) { return dtype <= proto::DType::int64; }

/// Returns whether a label that was read as a double is exactly an integer.
inline bool is_whole(double label) { return std::abs(label) < 0x1p53 && label == std::trunc(label); }

template <class From, class To>
void convert_from(const void* from, std::span<To> to) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    From value{};
    std::memcpy(&value, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
    to[i] = static_cast<To>(+value);
  }
}

/// Fills `to` from values of any alignment. They must be integers or bool, or also float32 or float64 if `to`
/// holds floats.
template <class To>
void convert_numbers(proto::DType dtype, const void* from, std::span<To> to) {
  using proto::DType;
  if (dtype == DType::uint8 || dtype == DType::boolean) return convert_from<std::uint8_t>(from, to);
  if (dtype == DType::int8) return convert_from<std::int8_t>(from, to);
  if (dtype == DType::uint16) return convert_from<std::uint16_t>(from, to);
  if (dtype == DType::int16) return convert_from<std::int16_t>(from, to);
  if (dtype == DType::uint32) return convert_from<std::uint32_t>(from, to);
  if (dtype == DType::int32) return convert_from<std::int32_t>(from, to);
  if (dtype == DType::uint64) return convert_from<std::uint64_t>(from, to);
  if (dtype == DType::int64) return convert_from<std::int64_t>(from, to);
  if constexpr (std::is_floating_point_v<To>) {
    if (dtype == DType::float32) return convert_from<float>(from, to);
    if (dtype == DType::float64) return convert_from<double>(from, to);
  }
  throw common::Bug(std::string("cannot convert from ").append(name(dtype)));
}

}  // namespace stoker::daemon
