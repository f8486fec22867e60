#include "daemon/sources/tables/numbers.hpp"

#include <algorithm>

namespace stoker::daemon {
namespace {

using namespace std::string_view_literals;

bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_digit) - text.begin();
}

/// Consumes a thousands separator, if exactly three digits follow it.
bool take_thousands_mark(std::string_view& text, char decimal) {
  // The single byte 0xa0 is the no-break space of Latin-1 and Windows-1252.
  for (const std::string_view mark :
       {decimal == '.' ? ","sv : "."sv, " "sv, "'"sv, "\u00a0"sv, "\xa0"sv, "\u202f"sv, "\u2019"sv}) {
    if (text.starts_with(mark) && leading_digits(text.substr(mark.size())) == 3) return take(text, mark);
  }
  return false;
}

}  // namespace

std::optional<double> parse_written_number(std::string_view text, char decimal) {
  if (const auto value = decimal == '.' ? parse_plain_number(text) : std::nullopt) return value;
  std::array<char, 128> plain;
  if (text.size() > plain.size()) return std::nullopt;
  char* end = plain.data();
  if (take(text, "-") || take(text, "\u2212")) {
    *end++ = '-';
  } else if (take(text, "+")) {
    *end++ = '+';
  }
  std::size_t digits = leading_digits(text);
  const bool may_group = digits >= 1 && digits <= 3 && text[0] != '0';
  do {
    end = std::copy_n(text.begin(), digits, end);
    text.remove_prefix(digits);
    digits = 3;
  } while (may_group && !text.empty() && text[0] != decimal && take_thousands_mark(text, decimal));
  if (decimal == ',' && (text == "," || text.find('.') != std::string_view::npos)) return std::nullopt;
  end = std::replace_copy(text.begin(), text.end(), end, decimal, '.');
  return parse_plain_number({plain.data(), end});
}

}  // namespace stoker::daemon
