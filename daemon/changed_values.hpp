#pragma once

// Sources and ops use these helpers to warn the user when a value changes on its way into a batch.

#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "proto/field.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

/// float32 represents every whole number up to this magnitude exactly.
inline constexpr double kLargestExactFloat32 = 0x1p24;

/// Returns the shortest text that gives the number back exactly. A whole number of up to 20 digits is written
/// without an exponent.
template <class Number>
std::string number_text(Number value) {
  std::array<char, 32> text{};
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::abs(value) < 1e20 && value == std::trunc(value))
      return {text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, 0).ptr};
  }
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

/// Returns text such as "20000001 becomes 20000000 as float32".
template <class Number>
std::string describe_change(std::string_view before, Number after, proto::DType dtype) {
  return proto::concat(before, " becomes ", number_text(after), " as ", name(dtype));
}

/// Returns whether converting the value to float32 does more than ordinary rounding: the value becomes
/// infinite or zero, or loses digits before its decimal point. Beyond 2^53 the double has already lost such
/// digits, so their loss does not count there.
inline bool float32_changes(double value) {
  const double size = std::abs(value);
  const auto rounded = static_cast<float>(value);
  if (rounded == value || std::isnan(value)) return false;
  if (rounded == 0 || std::isinf(rounded)) return true;
  if (size <= kLargestExactFloat32 || size >= 0x1p53) return false;
  // A number such as 1.5e12 is not exact as a float32, but it has no more digits than a float32 keeps.
  std::array<char, 32> digits{};
  const char* end =
      std::to_chars(digits.begin(), digits.end(), rounded, std::chars_format::scientific, 5).ptr;
  double kept = 0;
  std::from_chars(digits.data(), end, kept);
  return kept != value;
}

/// A warning about the current sample, for a problem that shows only when a sample is read. Each worker gives
/// it at most once.
class SampleWarning {
 public:
  /// Sets the function that receives all the sample warnings of this process.
  static void set_handler(std::function<void(const std::string&)> handler) { handler_ = std::move(handler); }

  [[nodiscard]] bool given() const { return given_; }

  void give(const std::string& text) {
    // A Python worker compiles its ops again for each new shape, which makes new SampleWarnings. So the
    // process as a whole has a limit too.
    constexpr unsigned kMostWarnings = 4;
    static unsigned warnings = 0;
    if (!std::exchange(given_, true) && handler_ && warnings++ < kMostWarnings) handler_(text);
  }

 private:
  static inline std::function<void(const std::string&)> handler_;
  bool given_ = false;
};

}  // namespace stoker::daemon
