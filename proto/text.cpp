#include "proto/text.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>

#include "proto/encoding.hpp"

namespace stoker::proto {
namespace {

/// Returns false for the control characters, which terminals obey, except for the line feed.
bool is_printable(char32_t code) { return code == '\n' || (code >= 0x20 && code < 0x7f) || code >= 0xa0; }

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
    const Character character = take_character(bytes);
    if (character.code && is_printable(*character.code)) {
      text += character.bytes;
      continue;
    }
    for (const unsigned char byte : character.bytes)
      text += {'\\', 'x', kDigits[byte >> 4U], kDigits[byte & 15U]};
  }
  return text;
}

std::string one_line(std::string_view bytes) {
  std::string line;
  for (const char c : printable(bytes)) line += c == '\n' ? "\\x0a" : std::string_view(&c, 1);
  return line;
}

}  // namespace stoker::proto
