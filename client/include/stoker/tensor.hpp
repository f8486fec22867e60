#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stoker/export.hpp>
#include <string_view>
#include <type_traits>
#include <vector>

struct DLManagedTensor;

namespace stoker {

enum class DType : std::uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  boolean,
};

/// Returns NumPy's name for the dtype, such as "float32".
STOKER_API std::string_view name(DType dtype);

template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "no dtype has this C++ type");
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::int32 : DType::uint32;
  return std::is_signed_v<T> ? DType::int64 : DType::uint64;
}

/// Dense row-major values, 64-byte aligned, usually in shared memory. Each copy holds a *lease* on them:
/// Stoker does not change them while one lives, even after the loader has closed. The holder may change them.
/// Copies may be used and destroyed on any thread. A span or pointer does not hold the lease.
class STOKER_API Tensor {
 public:
  Tensor(std::shared_ptr<std::byte> data, DType dtype, std::vector<std::int64_t> shape)
      : data_(std::move(data)), dtype_(dtype), shape_(std::move(shape)) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  /// Returns the number of values.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] void* data() const { return data_.get(); }
  [[nodiscard]] std::span<std::byte> bytes() const;

  /// Throws Error unless T is the dtype. The 16-bit floats can be read as std::uint16_t.
  template <class T>
  [[nodiscard]] std::span<T> span() const {
    expect(dtype_of<std::remove_cv_t<T>>());
    return {static_cast<T*>(data()), size()};
  }

  /// The caller owns the result, which holds the lease until its deleter is called.
  [[nodiscard]] DLManagedTensor* to_dlpack() const;

 private:
  void expect(DType dtype) const;

  std::shared_ptr<std::byte> data_;
  DType dtype_;
  std::vector<std::int64_t> shape_;
};

}  // namespace stoker
