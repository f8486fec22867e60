#include "daemon/sources/tables/csv_head.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "daemon/sources/tables/csv_records.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// In UTF-8, the bytes 0xc2 and 0xe2 start signs, dashes and currency symbols, and most other lead bytes
/// start letters.
bool starts_letter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (byte > 0xc2 && byte != 0xe2);
}

}  // namespace

bool HeadRecord::comment() const {
  return *start == '#' && !is_missing(cells[0]) && (!cells[0].ends_with('!') || number_bytes == 0);
}

std::size_t HeadRecord::filled() const { return cells.size() - std::ranges::count(cells, ""); }

CsvHead::CsvHead(std::string_view text, char separator, std::uint64_t line) : delimiter(separator) {
  CsvRecords reader(text, delimiter, line);
  const auto wants_more = [&] {
    return records.size() < (text.size() - reader.rest().size() < std::size_t{1} << 18U ? 200 : 5);
  };
  std::map<std::size_t, std::size_t> weights;
  while (wants_more() && reader.next()) {
    if (filled_width(reader.cells()) == 0) {
      if (records.empty() && (reader.cells().size() > 1 || *reader.start() == '"'))
        leading_empty_rows.add(reader.line());
      continue;
    }
    HeadRecord record{reader.cells(), reader.line(), reader.start(), reader.rest(), reader.next_line()};
    for (const std::string_view cell : record.cells)
      record.number_bytes += is_number_cell(cell) ? cell.size() : 0;
    if (!record.comment()) weights[record.cells.size()] += 2 + record.number_bytes;
    records.push_back(std::move(record));
  }
  if (!reader.error().empty()) error = proto::concat(", line ", reader.line(), " ", reader.error());
  for (const auto& [cells, sum] : weights) {
    if (sum >= weight) std::tie(width, weight) = std::pair(cells, sum);
  }
}

CsvHead read_head(std::string_view text, const CsvOptions& options) {
  std::optional<char> given = options.delimiter;
  // Excel reads a first line such as "sep=;" as naming the delimiter.
  const bool hinted = text.starts_with("sep=") && text.substr(0, 6).find_first_of("\r\n") == 5;
  if (hinted && !given) given = text[4];
  const std::uint64_t line = std::max<std::uint64_t>(options.header_line.value_or(0), hinted ? 2 : 1);
  for (std::uint64_t at = 1; at < line && !text.empty(); ++at) proto::take_line(text);
  CsvHead best(text, given.value_or(','), line);
  if (given) return best;
  // Numbers and prose contain commas and spaces. So a comma loses a tie, and a space is tried only if nothing
  // else splits the text.
  for (const char delimiter : {'|', ';', '\t', ' '}) {
    if (delimiter == ' ' && best.width > 1) break;
    CsvHead other(text, delimiter, line);
    if (other.width > 1 && (best.width < 2 || other.weight >= best.weight)) best = std::move(other);
  }
  return best;
}

bool is_number_cell(std::string_view cell) { return !is_missing(cell) && parse_any_number(cell); }

bool comment_resembles_row(const char* start, const std::vector<std::string_view>& cells, std::size_t width) {
  const bool fits = cells.size() >= width && filled_width(cells) <= width;
  const bool has_number = std::ranges::any_of(cells, is_number_cell);
  // People put a blank after the # of a comment. If blanks are the delimiter, the # is then a cell of its
  // own.
  const bool spaced = cells[0] == "#" || std::string_view(start, cells[0].size()).starts_with("# ");
  return spaced ? fits && has_number : fits || has_number;
}

bool resembles_name(std::string_view cell) {
  if (cell == "#" || cell == "%" || cell == "Na") return true;
  const bool spreadsheet_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  if (is_missing(cell) || parse_bool(cell) || spreadsheet_error || cell.starts_with('<')) return false;
  constexpr std::array<std::string_view, 16> kPlaceholders{
      "na",      "n/a", "nd",  "n/d", "nan",    "nil",          "none",      "null",
      "missing", "unk", "tbd", "tba", "nodata", "notavailable", "undefined", "unknown"};
  if (std::ranges::find(kPlaceholders, fold_name(cell)) != kPlaceholders.end()) return false;
  const auto* letter = std::ranges::find_if(cell, starts_letter);
  if (letter == cell.end()) return false;
  // A number with a unit has its digits first. A name such as "1x1" or "2020Q1" has more after a letter.
  const bool starts_with_number = std::any_of(cell.begin(), letter, is_digit);
  return !starts_with_number || (is_digit(cell.back()) && cell.find(' ') == std::string_view::npos);
}

}  // namespace stoker::daemon
