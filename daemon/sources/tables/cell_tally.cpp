#include "daemon/sources/tables/cell_tally.hpp"

#include <algorithm>
#include <string>

#include "daemon/sources/tables/csv_layout.hpp"
#include "daemon/sources/tables/numbers.hpp"

namespace stoker::daemon {

std::optional<double> parse_number_cell(std::string_view cell) {
  const std::size_t comma = cell.find(',');
  if (comma == std::string_view::npos) return parse_plain_number(cell);
  return parse_plain_number(std::string(cell).replace(comma, 1, "."));
}

void CellTally::add(std::string_view cell, std::uint64_t line, std::optional<char> decimal) {
  // A plus sign before this many digits makes a telephone number.
  constexpr std::size_t kTelephoneDigits = 7;
  constexpr std::int64_t kLargestExactFloat64 = std::int64_t{1} << 53U;
  if (is_missing(cell)) return missing.add(line);
  const std::string_view body = cell.substr(cell[0] == '-' || cell[0] == '+' ? 1 : 0);
  const auto digits = static_cast<std::size_t>(std::ranges::find_if_not(body, is_digit) - body.begin());
  const bool padded = digits > 1 && body[0] == '0';
  if (digits > 0 && digits == body.size()) {
    const std::optional<std::int64_t> value = parse_plain_integer(cell);
    if (!value || padded || (cell[0] == '+' && digits >= kTelephoneDigits)) return codes.add(line);
    if (*value > kLargestExactFloat64 || *value < -kLargestExactFloat64) large_integers.add(line);
    ++integers;
    sum += static_cast<double>(*value);
    return;
  }
  const std::size_t mark = body.find_first_of(".,");
  const bool has_mark = mark != std::string_view::npos;
  const std::optional<double> number = parse_number_cell(cell);
  if (!number || (has_mark && decimal && body[mark] != *decimal)) return words.add(line);
  fractions.add(line);
  sum += *number;
  if (padded) codes.add(line);
  if (has_mark) ++(body[mark] == '.' ? points : commas);
  if (!decimal && has_mark && digits >= 1 && digits <= 3 && body[0] != '0' && body.size() == digits + 4)
    maybe_thousands.add(line);
}

}  // namespace stoker::daemon
