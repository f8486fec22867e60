#include "proto/text.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>

namespace stoker::proto {
namespace {

/// The length of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (text.size() < length) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0U) != 0x80) return 0;
    code = code << 6U | (next & 0x3fU);
  }
  // Anything lower is an overlong form, or a C1 control, which terminals obey.
  constexpr std::array<std::uint32_t, 5> kLowest{0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < kLowest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

}  // namespace

std::string alternatives(std::span<const std::string_view> words) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 == words.size() ? " or " : ", ";
    text += words[i];
  }
  return text;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return concat(bytes, " B");
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return concat(std::fixed, std::setprecision(1), value, " ", kUnits[unit]);
}

std::string percent(double fraction) { return concat(std::lround(fraction * 100), "%"); }

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
  double bytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (error != std::errc()) return std::nullopt;
  std::string unit;
  for (const char c : text.substr(end - text.data())) {
    if (c != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  if (!unit.empty() && unit != "b") {
    const std::size_t power = std::string_view("kmgtp").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b"))
      return std::nullopt;
    bytes *= std::pow(rest == "b" ? 1000 : 1024, power + 1);
  }
  if (std::isnan(bytes) || bytes < 0 || bytes >= 0x1p62) return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

std::string printable(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = printable_length(bytes);
    const auto byte = static_cast<unsigned char>(bytes[0]);
    if (length > 0) {
      text += bytes.substr(0, length);
    } else {
      text += {'\\', 'x', kDigits[byte >> 4U], kDigits[byte & 15U]};
    }
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string one_line(std::string_view bytes) {
  std::string line;
  for (const char c : printable(bytes)) line += c == '\n' ? "\\x0a" : std::string_view(&c, 1);
  return line;
}

}  // namespace stoker::proto
