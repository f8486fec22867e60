#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Helpers for the ASCII text of protocols and file formats. None of them depends on the locale.

namespace stoker::proto {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

/// Removes the first line from the text and returns it without its ending, which is LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

inline std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& each : result) each = each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
  return result;
}

/// Returns whether every character of the text is a letter, a digit or one of `marks`.
inline bool has_only(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text, [&](char each) {
    return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z') || (each >= '0' && each <= '9') ||
           marks.find(each) != std::string_view::npos;
  });
}

/// Parses the whole text as an integer. Returns nothing if the text holds anything else, or if the number
/// does not fit. A minus sign is allowed for a signed type. A plus sign is never allowed.
template <class Integer = std::uint64_t>
std::optional<Integer> whole_number(std::string_view text, int base = 10) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace stoker::proto
