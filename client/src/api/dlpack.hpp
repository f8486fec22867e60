#pragma once

#include <dlpack/dlpack.h>

#include "proto/field.hpp"

namespace stoker::client {

inline DLDataType dlpack_type(proto::DType dtype) {
  using proto::DType;
  // This is kDLBool, which headers before DLPack 0.8 lack.
  constexpr std::uint8_t kBool = 6;
  const std::string_view text = name(dtype);
  std::uint8_t code = kDLFloat;
  if (text.starts_with("uint")) code = kDLUInt;
  if (text.starts_with("int")) code = kDLInt;
  if (dtype == DType::bfloat16) code = kDLBfloat;
  if (dtype == DType::boolean) code = kBool;
  return {code, static_cast<std::uint8_t>(size_of(dtype) * 8), 1};
}

}  // namespace stoker::client
