#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

namespace stoker::proto {

/// The parts, one after another, as `<<` writes them in the C locale.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

/// "a, b or c"
std::string alternatives(std::span<const std::string_view> words);

/// "36.8 MiB"
std::string format_bytes(std::uint64_t bytes);

/// "37%", of 0.37.
std::string percent(double fraction);

/// Reads "8GiB", "1.5 TB" or "4096". "8G" is 8 GiB.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// Valid UTF-8 with no control character but the line feed: any other byte becomes `\xNN`.
std::string printable(std::string_view bytes);
/// The same, with line feeds escaped as well.
std::string one_line(std::string_view bytes);

}  // namespace stoker::proto
