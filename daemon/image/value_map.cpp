#include "daemon/image/value_map.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "daemon/changed_values.hpp"

namespace stoker::daemon {
namespace {

using proto::DType;

/// A 16-bit float with this many bits of fraction: 10 for float16, and 7 for bfloat16.
template <unsigned kFraction>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr unsigned kInfinity = 0x7fffU >> kFraction << kFraction;

  /// Rounds to nearest, and ties to even.
  static ShortFloat from(double value) {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    const auto with_sign = [&](std::uint64_t magnitude) {
      return ShortFloat{static_cast<std::uint16_t>((wide >> 48U & 0x8000U) | magnitude)};
    };
    if (std::isnan(value)) return with_sign(kInfinity | 1U << (kFraction - 1));
    const int exponent = static_cast<int>(wide >> 52U & 0x7ffU) - 1023 + kBias;
    constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << 52U;
    const std::uint64_t significand = (wide & (kLeadingOne - 1)) | kLeadingOne;
    // A subnormal result keeps fewer bits.
    const unsigned dropped = std::min(52 - kFraction + std::max(1 - exponent, 0), 63U);
    const std::uint64_t nearly_half = (std::uint64_t{1} << (dropped - 1)) - 1;
    const std::uint64_t kept = (significand + nearly_half + (significand >> dropped & 1U)) >> dropped;
    // The leading one, and any carry of the rounding, add to the exponent.
    const std::uint64_t magnitude =
        (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << kFraction) + kept;
    return with_sign(std::min<std::uint64_t>(magnitude, kInfinity));
  }

  [[nodiscard]] float widen() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t aligned = (bits & 0x8000U) << 16U | magnitude << (23 - kFraction);
    if (magnitude >= kInfinity) return std::bit_cast<float>(aligned | 0x7f800000U);
    constexpr auto kRebias = std::bit_cast<float>(static_cast<std::uint32_t>(254 - kBias) << 23U);
    return std::bit_cast<float>(aligned) * kRebias;
  }

  std::uint16_t bits;
};

/// A stored bool, in which any byte but zero is true.
struct Flag {
  static Flag from(double value) { return {static_cast<std::uint8_t>(value != 0)}; }
  [[nodiscard]] bool widen() const { return byte != 0; }

  std::uint8_t byte;
};

/// Calls `use` with a value of the type that stores `dtype`.
template <class Use>
void with_type(DType dtype, const Use& use) {
  // clang-format off
  switch (dtype) {
    case DType::uint8: return use(std::uint8_t{});
    case DType::int8: return use(std::int8_t{});
    case DType::uint16: return use(std::uint16_t{});
    case DType::int16: return use(std::int16_t{});
    case DType::uint32: return use(std::uint32_t{});
    case DType::int32: return use(std::int32_t{});
    case DType::uint64: return use(std::uint64_t{});
    case DType::int64: return use(std::int64_t{});
    case DType::float16: return use(ShortFloat<10>{});
    case DType::bfloat16: return use(ShortFloat<7>{});
    case DType::float32: return use(float{});
    case DType::float64: return use(double{});
    case DType::boolean: return use(Flag{});
  }
  // clang-format on
}

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_class_v<From>) {
    return converted<To>(value.widen());
  } else if constexpr (std::is_class_v<To>) {
    return To::from(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? To{} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_all(const std::byte* in, std::byte* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, in + i * sizeof(From), sizeof(From));
    const To result = converted<To>(value);
    std::memcpy(out + i * sizeof(To), &result, sizeof(To));
  }
}

/// Returns a stored value as a built-in arithmetic type.
template <class Stored>
auto widened(Stored value) {
  if constexpr (std::is_class_v<Stored>) {
    return +value.widen();
  } else {
    return +value;
  }
}

/// The numbers from `low` to `high` are those that a cast to some dtype is sure to keep.
struct SafeRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// For an integer dtype, the range is all of it, as far as a double can bound it. For a float dtype, it is
/// the numbers that do not overflow or, if the inputs are `whole` numbers, those that stay exact.
SafeRange safe_range(DType dtype, bool whole) {
  const auto up_to = [](double high) { return SafeRange{-high, high}; };
  if (dtype == DType::float16) return up_to(whole ? 0x1p11 : 65504);
  if (dtype == DType::bfloat16) return up_to(whole ? 0x1p8 : 0x1.fep127);
  if (dtype == DType::float32) return up_to(whole ? 0x1p24 : std::numeric_limits<float>::max());
  if (dtype == DType::float64 && whole) return up_to(0x1p53 - 1);
  SafeRange range;
  with_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      range = {static_cast<double>(std::numeric_limits<T>::min()),
               std::min(static_cast<double>(std::numeric_limits<T>::max()), 0x1p63 - 1024)};
    }
  });
  return range;
}

/// Describes what a cast makes of the value, if that is more than rounding a real number or dropping its
/// fraction.
template <class To, class Number>
std::optional<std::string> describe_cast(Number value, DType to) {
  const auto result = widened(converted<To>(value));
  // A long double has every value of every dtype.
  const auto before = static_cast<long double>(value);
  bool changes = std::trunc(before) != static_cast<long double>(result);
  if constexpr (std::is_floating_point_v<Number> && !std::is_integral_v<To>)
    changes = to == DType::float32 ? float32_changes(value) : std::isinf(result) && std::isfinite(value);
  return changes ? std::optional(describe_change(number_text(value), result, to)) : std::nullopt;
}

/// Returns the number of that type which is nearest to `bound`, and no further from zero.
template <class Number>
Number towards_zero(double bound) {
  const auto near = converted<Number>(bound);
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::abs(near) > std::abs(bound)) return std::nextafter(near, Number{0});
  }
  return near;
}

/// Returns whether the values lie in the range, and no double is so small that float32 may lose it. The loop
/// has no branch, so that the compiler can vectorise it.
template <class From>
bool all_safe(const std::byte* in, std::int64_t count, SafeRange range) {
  using Number = decltype(widened(From{}));
  using Flags = std::conditional_t<sizeof(Number) == 8, std::uint64_t, std::uint32_t>;
  const auto low = towards_zero<Number>(range.low);
  const auto high = towards_zero<Number>(range.high);
  Flags outside = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    From stored;
    std::memcpy(&stored, in + i * sizeof(From), sizeof(From));
    const Number value = widened(stored);
    if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
      // SSE2 cannot compare these, but one of the differences has its top bit set for a value outside.
      outside |= ((Flags(value) - Flags(low)) | (Flags(high) - Flags(value))) >> 63U;
    } else {
      outside |= Flags(!(value >= low)) | Flags(!(value <= high));
    }
    if constexpr (std::is_same_v<From, double>)
      outside |= Flags(value != 0) & Flags(std::abs(value) < std::numeric_limits<float>::min());
  }
  return outside == 0;
}

template <class From>
std::optional<std::string> describe_first_change(const std::byte* in, DType to, std::int64_t count) {
  const bool narrows_double = std::is_same_v<From, double> && to == DType::float32;
  const SafeRange range = safe_range(to, std::is_integral_v<From> || narrows_double);
  if (all_safe<From>(in, count, range)) return std::nullopt;
  std::optional<std::string> change;
  for (const std::byte* at = in; !change && at != in + count * sizeof(From); at += sizeof(From)) {
    if (all_safe<From>(at, 1, range)) continue;
    From stored;
    std::memcpy(&stored, at, sizeof(From));
    with_type(to, [&]<class To>(To) { change = describe_cast<To>(widened(stored), to); });
  }
  return change;
}

/// Returns the value that normalisation scales to 1.
float full_scale(DType dtype) {
  float scale = 1;
  with_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) scale = static_cast<float>(std::numeric_limits<T>::max());
  });
  return scale;
}

/// Quantises `count` values, computing in the precision of `Real`.
template <class Real>
void quantize(const ValueMap& map, const std::byte* in, DType from, std::uint8_t* out, std::int64_t count) {
  const auto scale = static_cast<Real>(map.scale);
  const auto low = static_cast<Real>((map.to == DType::int8 ? -128 : 0) - map.zero_point);
  // Adding this and taking it away leaves the nearest whole number, with ties to even.
  constexpr Real kRounder = Real{1.5} / std::numeric_limits<Real>::epsilon();
  std::array<Real, 256> reals{};
  for (std::int64_t done = 0; done < count; done += std::ssize(reals)) {
    const std::int64_t run = std::min(std::ssize(reals), count - done);
    convert(in + done * bytes_of(from), from, reals.data(),
            sizeof(Real) == 4 ? DType::float32 : DType::float64, run);
    for (std::int64_t i = 0; i < run; ++i) {
      const Real steps = std::isnan(reals[i]) ? 0 : std::clamp(reals[i] / scale, low, low + 255);
      out[done + i] =
          static_cast<std::uint8_t>(static_cast<int>(steps + kRounder - kRounder) + map.zero_point);
    }
  }
}

}  // namespace

void convert(const void* in, DType from, void* out, DType to, std::int64_t count) {
  if (from == to) {
    std::memcpy(out, in, count * bytes_of(to));
    return;
  }
  with_type(from, [&]<class From>(From) {
    with_type(to, [&]<class To>(To) {
      convert_all<From, To>(static_cast<const std::byte*>(in), static_cast<std::byte*>(out), count);
    });
  });
}

void read_as_doubles(const common::TensorView& tensor, std::vector<double>& numbers) {
  numbers.resize(tensor.shape.elements());
  if (!numbers.empty())
    convert(tensor.data, tensor.dtype, numbers.data(), DType::float64, std::ssize(numbers));
}

void repeat_pixel(std::span<const double> values, DType dtype, std::int64_t channels,
                  std::span<std::uint8_t> out, std::int64_t pixel_bytes) {
  if (out.empty()) return;
  std::fill_n(out.data(), pixel_bytes, 0);
  for (std::int64_t c = 0; c < channels; ++c)
    convert(&values[c % std::ssize(values)], DType::float64, &out[c * bytes_of(dtype)], dtype, 1);
  for (std::int64_t done = pixel_bytes; done < std::ssize(out); done *= 2)
    std::memcpy(&out[done], out.data(), std::min(done, std::ssize(out) - done));
}

double stored_value(double value, DType dtype) {
  std::uint64_t stored = 0;
  convert(&value, DType::float64, &stored, dtype, 1);
  convert(&stored, dtype, &value, DType::float64, 1);
  return value;
}

bool changes_when_stored(double value, DType dtype) {
  const double stored = stored_value(value, dtype);
  const bool only_rounded = is_float(dtype) && stored != 0 && !std::isinf(stored);
  return stored != value && !only_rounded;
}

void ValueMap::apply(const void* in, DType from, void* out, std::int64_t count) const {
  if (scale != 0) {
    const auto in_precision = is_float(from) && from != DType::float64 ? quantize<float> : quantize<double>;
    return in_precision(*this, static_cast<const std::byte*>(in), from, static_cast<std::uint8_t*>(out),
                        count);
  }
  if (must_check(from)) check(in, from, count);
  convert(in, from, out, to, count);
  auto* values = static_cast<float*>(out);
  const std::int64_t step = std::ssize(mean);
  const float one = full_scale(from);
  for (std::int64_t c = 0; c < step; ++c) {
    const float centre = mean[c];
    const float spread = deviation[c];
    for (std::int64_t i = c; i < count; i += step) values[i] = (values[i] / one - centre) / spread;
  }
}

bool ValueMap::must_check(DType from) const {
  if (!warning || warning->given() || from == to || from == DType::boolean) return false;
  const SafeRange given = safe_range(from, false);
  const SafeRange kept = safe_range(to, !is_float(from));
  // An integer has no NaN or infinity. The top of uint64 is beyond its safe range.
  const bool beyond = is_float(from) ? to <= DType::int64 : from == DType::uint64 && to == DType::int64;
  return beyond || given.low < kept.low || given.high > kept.high;
}

void ValueMap::check(const void* in, DType from, std::int64_t count) const {
  with_type(from, [&]<class From>(From) {
    if (const auto change = describe_first_change<From>(static_cast<const std::byte*>(in), to, count))
      warning->give(proto::concat("cast: ", *change, ". Cast to a dtype that has it, or leave the cast out"));
  });
}

}  // namespace stoker::daemon
