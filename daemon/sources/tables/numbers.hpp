#pragma once

// Parsing of the numbers in text tables. The functions that a parser calls for every cell are inline.

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "daemon/changed_values.hpp"
#include "proto/ascii.hpp"

namespace stoker::daemon {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Returns the value of up to 18 digits, or -1 if the text has any other character.
[[gnu::always_inline]] inline std::int64_t digits_in(std::string_view text) {
  if (text.size() < 4 || text.size() > 8) {
    std::int64_t value = 0;
    for (const char c : text) {
      if (!is_digit(c)) return -1;
      value = value * 10 + (c - '0');
    }
    return value;
  }
  // The end of a loop is hard to predict, so two overlapping loads put the digits in one word, after leading
  // zeros.
  constexpr std::uint32_t kZeros = 0x30303030;
  std::uint32_t head = 0;
  std::uint32_t tail = 0;
  std::memcpy(&head, text.data(), 4);
  std::memcpy(&tail, text.data() + text.size() - 4, 4);
  std::uint64_t word = std::uint64_t{head ^ kZeros} << (8 * (8 - text.size())) | std::uint64_t{tail ^ kZeros}
                                                                                     << 32U;
  if (((word | (word + 0x7676767676767676)) & 0x8080808080808080) != 0) return -1;
  // Adjacent digits are joined into numbers of two, four and then eight digits.
  word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffff;
  return static_cast<std::int64_t>((word * 10000 + (word >> 32U)) & 0xffffffff);
}

/// The fast path for most numbers, which have a sign and up to 15 digits with the decimal mark among them.
/// The digits and their power of ten are exact as doubles, so the quotient is rounded correctly. It returns
/// false for any other text.
[[gnu::always_inline]] inline bool read_short_number(std::string_view text, char decimal, double& value) {
  static constexpr std::array<double, 16> kPowers{1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  static constexpr std::array<double, 2> kSigns{1, -1};
  if (text.empty()) return false;
  const std::size_t negative = text[0] == '-' ? 1 : 0;
  const char* at = text.data() + negative;
  const char* end = text.data() + text.size();
  if (at == end || end - at > 15) return false;
  const char* first = at;
  std::int64_t whole = 0;
  for (; at != end && is_digit(*at); ++at) whole = whole * 10 + (*at - '0');
  if (at == end) {
    value = static_cast<double>(whole) * kSigns[negative];
    return true;
  }
  if (at == first || *at != decimal || ++at == end) return false;
  const std::int64_t fraction = digits_in({at, end});
  if (fraction < 0) return false;
  // The sign goes on the divisor, so that the processor can apply it while it still works out the digits.
  const double power = kPowers[end - at];
  const std::int64_t digits = whole * static_cast<std::int64_t>(power) + fraction;
  value = static_cast<double>(digits) / (power * kSigns[negative]);
  return true;
}

/// Like read_short_number, but also returns false for a number so large that float32 might change it.
[[gnu::always_inline]] inline bool read_short_float32(std::string_view text, char decimal, double& value) {
  return read_short_number(text, decimal, value) && std::abs(value) <= kLargestExactFloat32;
}

/// Parses digits with an optional sign. Returns nothing for other text, and for a number beyond int64.
inline std::optional<std::int64_t> parse_plain_integer(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return proto::whole_number<std::int64_t>(text);
}

/// Parses a number as programs write it. Returns nothing for other text, and for a number that is too large
/// for a double.
inline std::optional<double> parse_plain_number(std::string_view text) {
  double value = 0;
  if (read_short_number(text, '.', value)) return value;
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size()) return std::nullopt;
  const bool tiny = error == std::errc::result_out_of_range && text.find('-', 1) != std::string_view::npos;
  return error == std::errc() || tiny ? std::optional(value) : std::nullopt;
}

/// Parses a number as people write it, with this decimal mark. Thousands may be separated by the other of "."
/// and ",", by spaces or by apostrophes.
std::optional<double> parse_written_number(std::string_view text, char decimal);

/// Parses a number with either decimal mark, and prefers the point.
inline std::optional<double> parse_any_number(std::string_view text) {
  const std::optional<double> value = parse_written_number(text, '.');
  return value ? value : parse_written_number(text, ',');
}

/// Returns whether the value converts to float32 without overflowing.
inline bool fits_float(double value) { return !std::isinf(static_cast<float>(value)) || std::isinf(value); }

}  // namespace stoker::daemon
