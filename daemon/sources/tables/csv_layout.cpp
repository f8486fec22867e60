#include "daemon/sources/tables/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "daemon/sources/tables/csv_records.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

bool is_number(std::string_view cell) { return !is_missing(cell) && any_number(cell); }

struct Record {
  std::vector<std::string_view> cells;
  std::uint64_t line = 0;
  const char* start = nullptr;
  std::string_view rest;
  std::uint64_t next_line = 0;
  std::size_t number_bytes = 0;

  /// A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
  [[nodiscard]] bool comment() const {
    return *start == '#' && !is_missing(cells[0]) && (!cells[0].ends_with('!') || number_bytes == 0);
  }
  [[nodiscard]] std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
};

/// The first records that have something in them, as one delimiter splits them.
struct Head {
  char delimiter = ',';
  std::vector<Record> records;
  std::string fault;  ///< Why there are no more, if they did not just end.
  /// The number of cells that suits them best, and how well. A wrong delimiter leaves few numbers whole.
  std::size_t width = 0;
  std::size_t weight = 0;

  Head(std::string_view text, char separator, std::uint64_t line) : delimiter(separator) {
    CsvRecords reader(text, delimiter, line);
    std::map<std::size_t, std::size_t> weights;
    while (wants_more(text.size() - reader.rest().size()) && reader.next()) {
      if (filled_width(reader.cells()) == 0) continue;
      Record record{reader.cells(), reader.line(), reader.start(), reader.rest(), reader.next_line()};
      for (const std::string_view cell : record.cells)
        record.number_bytes += is_number(cell) ? cell.size() : 0;
      if (!record.comment()) weights[record.cells.size()] += 2 + record.number_bytes;
      records.push_back(std::move(record));
    }
    if (!reader.fault().empty()) fault = concat(", line ", reader.line(), " ", reader.fault());
    for (const auto& [cells, sum] : weights) {
      if (sum >= weight) std::tie(width, weight) = std::pair(cells, sum);
    }
  }

  [[nodiscard]] bool wants_more(std::size_t bytes) const {
    return records.size() < (bytes < std::size_t{1} << 18U ? 200 : 5);
  }
};

/// From the header's line on, if that is given.
Head choose_delimiter(std::string_view text, const CsvOptions& options) {
  std::optional<char> given = options.delimiter;
  // Excel's own hint.
  const bool hinted = text.starts_with("sep=") && text.substr(0, 6).find_first_of("\r\n") == 5;
  if (hinted && !given) given = text[4];
  const std::uint64_t line = std::max<std::uint64_t>(options.header_line.value_or(0), hinted ? 2 : 1);
  for (std::uint64_t at = 1; at < line && !text.empty(); ++at) skip_line(text);
  Head best(text, given.value_or(','), line);
  if (given) return best;
  // Numbers and prose have commas and spaces in them, so a comma loses a tie, and a space comes last.
  for (const char delimiter : {'|', ';', '\t', ' '}) {
    if (delimiter == ' ' && best.width > 1) break;
    Head other(text, delimiter, line);
    if (other.width > 1 && (best.width < 2 || other.weight >= best.weight)) best = std::move(other);
  }
  return best;
}

std::vector<std::string> names_in(const Record& header, char delimiter) {
  std::vector<std::string> names(filled_width(header.cells));
  for (std::size_t column = 0; column < names.size(); ++column) {
    unescape(header.cells[column], names[column]);
    names[column] = as_utf8(names[column]);
  }
  // numpy.savetxt writes its header as a comment.
  if (delimiter == ' ' && names.size() > 1 && names[0] == "#") names.erase(names.begin());
  return names;
}

/// The columns of exactly that name, or if there are none, those whose names are like it.
std::vector<std::size_t> columns_named(const std::vector<std::string>& names, const std::string& name) {
  std::vector<std::size_t> found;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (names[column] == name) found.push_back(column);
  }
  if (!found.empty()) return found;
  const std::string like = folded(name);
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (folded(names[column]) == like) found.push_back(column);
  }
  return found;
}

/// Whether its numbers count up from 0, as pandas names columns, or from a year.
bool counts_up(const Record& record, bool from_anywhere) {
  std::vector<double> numbers;
  for (const std::string_view cell : record.cells) {
    if (const auto number = plain_number(cell)) numbers.push_back(*number);
  }
  const auto skips = [](double left, double right) { return right != left + 1; };
  return numbers.size() > 1 && std::ranges::adjacent_find(numbers, skips) == numbers.end() &&
         (from_anywhere || numbers[0] == 0 || (numbers[0] >= 1900 && numbers[0] <= 2100));
}

class LayoutFinder {
 public:
  LayoutFinder(std::string_view text, const CsvOptions& options)
      : text_(text), options_(options), head_(choose_delimiter(text, options)) {
    layout_.delimiter = head_.delimiter;
  }

  CsvLayout find() {
    if (head_.width == 0) refuse(head_.fault.empty() ? " has no rows" : head_.fault);
    if (const std::uint64_t line = options_.header_line.value_or(0); line > 0) {
      if (head_.records[0].line != line)
        refuse(", line ", line, " is empty, so it cannot be the header_line");
      take_header(head_.records[0]);
    } else {
      find_top();
    }
    choose_columns();
    return std::move(layout_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw BadSpec(concat(options_.path, parts...));
  }

  void find_top() {
    const std::vector<Record>& records = head_.records;
    // Columns at the end that are always empty come from a delimiter that ends each line.
    for (const Record& record : records) {
      if (record.cells.size() != head_.width || record.comment()) continue;
      layout_.width = std::max(layout_.width, filled_width(record.cells));
    }
    const auto is_full = [&](const Record& record) {
      return !record.comment() && record.cells.size() >= layout_.width;
    };
    const auto data = std::ranges::find_if(
        records, [&](const Record& each) { return is_full(each) && each.number_bytes > 0; });
    const Record* header = nullptr;
    if (!options_.header_line) {
      header = header_with_names();
      if (header == nullptr) header = header_among({records.begin(), data});
    }
    const Record& top = header != nullptr ? *header : *std::ranges::find_if(records, is_full);
    for (const Record& above : std::span(records.data(), &top)) {
      if (above.comment()) continue;
      if (header == nullptr && !options_.header_line) {
        refuse(", line ", above.line, " has ", above.cells.size(), " cells but line ", top.line, " has ",
               top.cells.size(),
               ", and neither is clearly a header: set header_line (0 for none), or delimiter if it is not ",
               excerpt({&head_.delimiter, 1}));
      }
      if (above.number_bytes > 0 && layout_.warnings.empty()) {
        layout_.warnings.push_back(concat(": the table starts at line ", top.line,
                                          ", so the numbers in line ", above.line, " are left out"));
      }
    }
    if (header != nullptr) return take_header(top);
    if (!options_.header_line && &top != &records.back() && counts_up(top, false) &&
        !counts_up((&top)[1], true)) {
      refuse(", line ", top.line, " counts up, so it may be a header or a row: set header_line to ", top.line,
             ", or to 0 for none");
    }
    layout_.rows = {top.start, text_.data() + text_.size()};
    layout_.first_line = top.line;
  }

  /// The first record that has the names which the options use.
  [[nodiscard]] const Record* header_with_names() const {
    std::vector<CsvColumn> wanted = options_.columns;
    if (options_.label) wanted.push_back(*options_.label);
    std::erase_if(wanted,
                  [](const CsvColumn& column) { return !std::holds_alternative<std::string>(column); });
    if (wanted.empty()) return nullptr;
    for (const Record& record : head_.records) {
      if (record.filled() + 1 < layout_.width || (record.filled() == 1 && layout_.width > 1)) continue;
      const std::vector<std::string> names = names_in(record, head_.delimiter);
      const auto is_there = [&](const CsvColumn& column) {
        return !columns_named(names, std::get<std::string>(column)).empty();
      };
      if (std::ranges::all_of(wanted, is_there)) return &record;
    }
    return nullptr;
  }

  /// Of the records above the first number, the fullest that has words where the rows have numbers. Titles
  /// and the names of groups of columns are less full.
  [[nodiscard]] const Record* header_among(std::span<const Record> above) const {
    std::vector<bool> numeric(layout_.width, above.size() == head_.records.size());
    for (const Record& record : std::span(head_.records).subspan(above.size())) {
      for (std::size_t column = 0; column < std::min(numeric.size(), record.cells.size()); ++column) {
        numeric[column] = numeric[column] || is_number(record.cells[column]);
      }
    }
    const Record* best = nullptr;
    for (const Record& record : above) {
      if (record.comment() || record.cells.size() < layout_.width || 2 * record.filled() < layout_.width)
        continue;
      bool words = false;
      for (std::size_t column = 0; column < numeric.size(); ++column) {
        words = words ||
                (numeric[column] && !is_missing(record.cells[column]) && !truth_in(record.cells[column]));
      }
      if (words && (best == nullptr || record.filled() > best->filled())) best = &record;
    }
    if (best != nullptr || above.empty() || !above.back().comment()) return best;
    return names_in(above.back(), head_.delimiter).size() == layout_.width ? &above.back() : nullptr;
  }

  void take_header(const Record& header) {
    layout_.names = names_in(header, head_.delimiter);
    layout_.width = layout_.names.size();
    layout_.rows = header.rest;
    layout_.first_line = header.next_line;
  }

  void choose_columns() {
    if (options_.label) layout_.label = position_of(*options_.label);
    for (const CsvColumn& column : options_.columns) layout_.features.push_back(position_of(column));
    if (!options_.columns.empty()) return;
    for (std::size_t column = 0; column < layout_.width; ++column) {
      if (column == layout_.label) continue;
      if (layout_.names.empty() || !layout_.names[column].empty()) {
        layout_.features.push_back(column);
      } else if (layout_.warnings.size() < 3) {
        layout_.warnings.push_back(
            concat(": ", layout_.describe(column),
                   " has no name, like an index, so it is left out. To read it, list it in columns"));
      }
    }
    if (layout_.features.empty())
      refuse(" has no column but its label: is ", excerpt({&head_.delimiter, 1}), " its delimiter?");
  }

  [[nodiscard]] std::size_t position_of(const CsvColumn& column) const {
    if (const auto* position = std::get_if<std::size_t>(&column)) {
      if (*position >= layout_.width)
        refuse(" has no column at position ", *position, ": they go from 0 to ", layout_.width - 1);
      return *position;
    }
    const auto& name = std::get<std::string>(column);
    const std::vector<std::size_t> found = columns_named(layout_.names, name);
    if (found.size() == 1) return found[0];
    if (!found.empty())
      refuse(" has ", excerpt(name), " at positions ", found[0], " and ", found[1], ": give one of those");
    if (layout_.names.empty())
      refuse(" has no header that names ", excerpt(name),
             ": give the column's position from 0, or set header_line");
    std::vector<std::string> shown;
    for (const std::string& each : layout_.names) {
      if (shown.size() <= 20) shown.push_back(shown.size() < 20 ? excerpt(each) : "another");
    }
    const std::string_view top(text_.data(), layout_.rows.data());
    refuse(" has no column ", excerpt(name), ": name ",
           proto::alternatives(std::vector<std::string_view>(shown.begin(), shown.end())),
           as_utf8(top) == top ? "" : ". It is not UTF-8, so set encoding");
  }

  std::string_view text_;
  const CsvOptions& options_;
  Head head_;
  CsvLayout layout_;
};

}  // namespace

std::string CsvLayout::describe(std::size_t column) const {
  const bool named = column < names.size() && !names[column].empty();
  return concat("column ", column + 1, named ? concat(" (", excerpt(names[column]), ")") : "");
}

CsvLayout find_layout(std::string_view text, const CsvOptions& options) {
  return LayoutFinder(text, options).find();
}

bool is_missing(std::string_view cell) {
  // Those of pandas, the question mark of ARFF and the UCI repository, and the \N of databases.
  constexpr std::array<std::string_view, 21> kWords{
      "",     "NA",   "N/A", "n/a",      "NaN",    "nan",     "-NaN",    "-nan",     "NULL", "null", "None",
      "<NA>", "#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "?",    "\\N"};
  return std::ranges::find(kWords, cell) != kWords.end();
}

std::optional<bool> truth_in(std::string_view cell) {
  if (cell == "True" || cell == "TRUE" || cell == "true") return true;
  return cell == "False" || cell == "FALSE" || cell == "false" ? std::optional(false) : std::nullopt;
}

std::string folded(std::string_view name) {
  std::string text = proto::lowered(name);
  std::erase_if(text, [](char c) { return std::string_view(" \t\n_-.#").find(c) != std::string_view::npos; });
  return text;
}

}  // namespace stoker::daemon
