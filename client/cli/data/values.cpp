#include "client/cli/data/values.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <iomanip>

namespace stoker::cli {
namespace {

template <class T>
T value_at(const std::byte* data, std::uint64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10U & 31;
  const int fraction = bits & 1023;
  const double special = fraction == 0 ? HUGE_VAL : std::nan("");
  const double magnitude = exponent == 31  ? special
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return bits >= 0x8000 ? -magnitude : magnitude;
}

}  // namespace

bool TensorValues::integers() const { return dtype <= proto::DType::int64 || dtype == proto::DType::boolean; }

double TensorValues::operator[](std::uint64_t index) const {
  using enum proto::DType;
  switch (dtype) {
    case uint8:
    case boolean:
      return value_at<std::uint8_t>(data, index);
    case int8:
      return value_at<std::int8_t>(data, index);
    case uint16:
      return value_at<std::uint16_t>(data, index);
    case int16:
      return value_at<std::int16_t>(data, index);
    case uint32:
      return value_at<std::uint32_t>(data, index);
    case int32:
      return value_at<std::int32_t>(data, index);
    case uint64:
      return static_cast<double>(value_at<std::uint64_t>(data, index));
    case int64:
      return static_cast<double>(value_at<std::int64_t>(data, index));
    case float16:
      return from_half(value_at<std::uint16_t>(data, index));
    case bfloat16:
      return std::bit_cast<float>(std::uint32_t{value_at<std::uint16_t>(data, index)} << 16U);
    case float32:
      return value_at<float>(data, index);
    case float64:
      break;
  }
  return value_at<double>(data, index);
}

std::string TensorValues::text(std::uint64_t index) const {
  if (dtype == proto::DType::int64) return std::to_string(value_at<std::int64_t>(data, index));
  if (dtype == proto::DType::uint64) return std::to_string(value_at<std::uint64_t>(data, index));
  return number_text((*this)[index]);
}

TensorValues TensorValues::row(std::uint64_t index) const {
  const proto::Shape rest(shape.dims().subspan(1));
  return {data + index * rest.bytes(dtype), dtype, rest};
}

std::vector<TensorValues> parts_of(const client::BatchData& batch, std::size_t field) {
  std::vector<TensorValues> parts;
  for (const proto::Part& part : batch.parts) {
    if (part.field == field) parts.push_back({batch.data(part), part.dtype, part.shape});
  }
  return parts;
}

void Statistics::add(double value) {
  if (!std::isfinite(value)) {
    ++(std::isnan(value) ? nans : infinities);
    return;
  }
  if (finite++ == 0) first = value;
  low = std::min(low, value);
  high = std::max(high, value);
  sum += value;
  squares += (value - first) * (value - first);
}

double Statistics::deviation() const {
  return std::sqrt(std::max(squares / static_cast<double>(finite) - std::pow(mean() - first, 2), 0.0));
}

std::string number_text(double value) {
  if (std::isnan(value)) return "nan";
  if (std::abs(value) <= 0x1p53 && (value == std::floor(value) || std::abs(value) >= 1000))
    return std::to_string(std::llround(value));
  return proto::concat(std::setprecision(4), value);
}

}  // namespace stoker::cli
