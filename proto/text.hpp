#pragma once

// Formatting of values for messages. To read the text of a file, see proto/encoding.hpp.

#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

namespace stoker::proto {

/// Joins the parts into one string, each as `<<` writes it in the C locale.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

/// Joins the words as in "a, b or c".
std::string alternatives(std::span<const std::string_view> words);

/// Formats a size as in "36.8 MiB".
std::string format_bytes(std::uint64_t bytes);

/// Formats 0.37 as "37%".
std::string percent(double fraction);

/// Parses a size such as "8GiB", "1.5 TB" or "4096". "8G" means 8 GiB. Returns nothing for other text.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// Makes arbitrary bytes safe to print. Each byte that is invalid in UTF-8, or belongs to a control character
/// other than the line feed, becomes `\xNN`.
std::string printable(std::string_view bytes);
/// Does what printable() does, and also escapes line feeds.
std::string one_line(std::string_view bytes);

}  // namespace stoker::proto
