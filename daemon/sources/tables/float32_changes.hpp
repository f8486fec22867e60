#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/changed_values.hpp"
#include "daemon/sources/tables/text.hpp"

namespace stoker::daemon {

/// Returns whether float32 changes the number that `text` spells. If it is written without an exponent, every
/// digit counts, since it may be an id.
inline bool float32_changes(double value, std::string_view text) {
  const double size = std::abs(value);
  if (size >= std::numeric_limits<float>::min() && size <= kLargestExactFloat32) return false;
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  // The number may be too small even for a double.
  if (value == 0) return mantissa.find_first_of("123456789") != std::string_view::npos;
  if (mantissa.size() < text.size() || size < 1 || !std::isfinite(value)) return float32_changes(value);
  const auto rounded = static_cast<float>(size);
  return rounded != size || (size >= 0x1p53 && text.find(number_text(rounded)) == std::string_view::npos);
}

inline constexpr std::string_view kFeatureRemedy =
    "Features are float32: leave the column out with columns, make it the label if its numbers are whole, "
    "or save the table with numpy.savez and read it with npy, which keeps each dtype";
inline constexpr std::string_view kLabelRemedy =
    "Labels are float32 unless all are whole numbers below 2^53: renumber or rescale them, or save the "
    "table with numpy.savez and read it with npy, which keeps each dtype";
inline constexpr std::string_view kSparseRemedy =
    "Sparse values are float32: rescale these, or save their columns with numpy.save and read them with "
    "npy, which keeps a dense array's dtype";

/// Gathers the numbers of a table that float32 changes into one warning.
class Float32Changes {
 public:
  /// `location` returns where the number is, as in ", line 3". It is called only for the first number.
  template <class Location>
  void add(double value, std::string_view text, const Location& location) {
    if (count_++ > 0) return;
    first_ = proto::concat(location(), ": ",
                           describe_change(excerpt(text), static_cast<float>(value), proto::DType::float32));
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }

  /// Returns the warning, to be appended to the file's name.
  [[nodiscard]] std::string warning(std::string_view remedy) const {
    return proto::concat(first_, count_ > 1 ? proto::concat(" (the first of ", count_, " that change)") : "",
                         ". ", remedy);
  }

 private:
  std::uint64_t count_ = 0;
  std::string first_;
};

}  // namespace stoker::daemon
