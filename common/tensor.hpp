#pragma once

#include <cstddef>
#include <span>

#include "proto/field.hpp"

namespace stoker::common {

/// A view of dense, row-major values. It does not own them. A sample of a bytes field is uint8 of shape
/// (length,).
struct TensorView {
  proto::DType dtype = proto::DType::uint8;
  proto::Shape shape;
  const std::byte* data = nullptr;

  [[nodiscard]] std::span<const std::byte> bytes() const { return {data, shape.bytes(dtype)}; }
};

}  // namespace stoker::common
