#pragma once

// What sources and ops share to warn of a value that changes on its way into a batch.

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

/// Up to this magnitude, float32 has every whole number.
inline constexpr double kLargestExactFloat32 = 0x1p24;

/// Spells a number exactly, and a whole one of up to 20 digits with no exponent.
template <class Number>
std::string number_text(Number value) {
  std::array<char, 32> text{};
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::abs(value) < 1e20 && value == std::trunc(value))
      return {text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, 0).ptr};
  }
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

/// "20000001 becomes 20000000 as float32"
template <class Number>
std::string describe_change(std::string_view before, Number after, proto::DType dtype) {
  return proto::concat(before, " becomes ", number_text(after), " as ", name(dtype));
}

/// Whether float32 does more to a real number than round it as usual: it makes it infinite or zero, or loses
/// digits before its point. Beyond 2^53 a double has lost such digits itself, so there they do not count.
inline bool float32_changes(double value) {
  const double size = std::abs(value);
  const auto rounded = static_cast<float>(value);
  if (rounded == value || std::isnan(value)) return false;
  if (rounded == 0 || std::isinf(rounded)) return true;
  if (size <= kLargestExactFloat32 || size >= 0x1p53) return false;
  // A number such as 1.5e12 is not exact as a float32, but has no more digits than one keeps.
  std::array<char, 32> digits{};
  const char* end =
      std::to_chars(digits.begin(), digits.end(), rounded, std::chars_format::scientific, 5).ptr;
  double kept = 0;
  std::from_chars(digits.data(), end, kept);
  return kept != value;
}

/// A warning about the sample in hand, for what only shows once that is read. Each worker gives it once.
class SampleWarning {
 public:
  /// Sets who hears of this process's warnings.
  static void listen(std::function<void(const std::string&)> listener) { listener_ = std::move(listener); }

  [[nodiscard]] bool given() const { return given_; }

  void give(const std::string& text) {
    // A Python worker compiles its ops anew for each shape that it meets, so a process has a limit too.
    constexpr unsigned kMostWarnings = 4;
    static unsigned warnings = 0;
    if (!std::exchange(given_, true) && listener_ && warnings++ < kMostWarnings) listener_(text);
  }

 private:
  static inline std::function<void(const std::string&)> listener_;
  bool given_ = false;
};

}  // namespace stoker::daemon
