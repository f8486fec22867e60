#include "daemon/sources/tables/csv_layout.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "daemon/sources/tables/csv_head.hpp"
#include "daemon/sources/tables/csv_records.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

std::vector<std::string> names_in(const HeadRecord& header, char delimiter) {
  std::vector<std::string> names(filled_width(header.cells));
  for (std::size_t column = 0; column < names.size(); ++column) {
    unescape(header.cells[column], names[column]);
    names[column] = proto::decode_name(names[column]);
  }
  // numpy.savetxt writes its header as a comment.
  if (delimiter == ' ' && names.size() > 1 && names[0] == "#") names.erase(names.begin());
  return names;
}

/// Finds columns by name in constant time.
class ColumnsByName {
 public:
  /// The names must outlive this object.
  explicit ColumnsByName(const std::vector<std::string>& names) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      exact_[names[column]].push_back(column);
      alike_[fold_name(names[column])].push_back(column);
    }
  }

  /// Returns the columns with exactly that name. If there are none, it returns those whose names match after
  /// folding.
  [[nodiscard]] std::span<const std::size_t> find(const std::string& name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const auto found = alike_.find(fold_name(name));
    return found == alike_.end() ? std::span<const std::size_t>() : found->second;
  }

 private:
  std::unordered_map<std::string_view, std::vector<std::size_t>> exact_;
  std::unordered_map<std::string, std::vector<std::size_t>> alike_;
};

/// Returns whether the record's numbers count up by one from 0, as pandas names columns, or from a year.
bool counts_up(const HeadRecord& record, bool from_anywhere) {
  std::vector<double> numbers;
  for (const std::string_view cell : record.cells) {
    if (const auto number = parse_plain_number(cell)) numbers.push_back(*number);
  }
  const auto skips = [](double left, double right) { return right != left + 1; };
  return numbers.size() > 1 && std::ranges::adjacent_find(numbers, skips) == numbers.end() &&
         (from_anywhere || numbers[0] == 0 || (numbers[0] >= 1900 && numbers[0] <= 2100));
}

class LayoutFinder {
 public:
  LayoutFinder(std::string_view text, const CsvOptions& options)
      : text_(text), options_(options), head_(read_head(text, options)) {
    layout_.delimiter = head_.delimiter;
  }

  /// Returns whether some record has all the column names which the options use.
  [[nodiscard]] bool finds_names() const { return header_with_names() != nullptr; }

  CsvLayout find() {
    if (head_.width == 0) refuse(head_.error.empty() ? " has no rows" : head_.error);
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
    const std::vector<HeadRecord>& records = head_.records;
    // Columns at the end that are always empty come from a delimiter that ends each line.
    for (const HeadRecord& record : records) {
      if (record.cells.size() != head_.width || record.comment()) continue;
      layout_.width = std::max(layout_.width, filled_width(record.cells));
    }
    const auto is_full = [&](const HeadRecord& record) {
      return !record.comment() && record.cells.size() >= layout_.width;
    };
    const auto data = std::ranges::find_if(
        records, [&](const HeadRecord& each) { return is_full(each) && each.number_bytes > 0; });
    const std::span<const HeadRecord> above_data(records.begin(), data);
    const HeadRecord* named = options_.header_line ? nullptr : header_with_names();
    const HeadRecord* header = named != nullptr || options_.header_line ? named : header_among(above_data);
    const HeadRecord& top = header != nullptr ? *header : *std::ranges::find_if(records, is_full);
    leave_out_above(top, header != nullptr);
    if (header != named) check_guessed_header(top, numeric_columns(above_data));
    if (header != nullptr) return take_header(top);
    if (!options_.header_line && &top != &records.back() && counts_up(top, false) &&
        !counts_up((&top)[1], true)) {
      refuse(", line ", top.line, " counts up, so it may be a header or a row: set header_line to ", top.line,
             ", or to 0 for none");
    }
    if (!options_.header_line && layout_.width > 2 && top.filled() == 1 && resembles_name(top.cells[0])) {
      layout_.warnings.push_back(
          concat(": line ", top.line, " is read as a row, but has only ", excerpt(top.cells[0]),
                 ", like a title. Start it with \"# \" if it is one, or else set header_line to 0"));
    }
    layout_.rows = {top.start, text_.data() + text_.size()};
    layout_.first_line = top.line;
  }

  /// Warns of each line above the table that could have been meant as a row. If no header was found and the
  /// user has not ruled one out, such a line is an error.
  void leave_out_above(const HeadRecord& top, bool is_header) {
    LineTally numbers;
    LineTally titles;
    for (const HeadRecord& above : std::span(head_.records.data(), &top)) {
      if (above.comment()) {
        if (comment_resembles_row(above.start, above.cells, layout_.width)) layout_.comments.add(above.line);
        continue;
      }
      if (!is_header && !options_.header_line) {
        refuse(", line ", above.line, " has ", above.cells.size(), " cells but line ", top.line, " has ",
               top.cells.size(),
               ", and neither is clearly a header: set header_line (0 for none), or delimiter if it is not ",
               excerpt({&head_.delimiter, 1}));
      }
      (above.number_bytes > 0 ? numbers : titles).add(above.line);
    }
    const auto warn = [&](const std::string& what) {
      layout_.warnings.push_back(concat(
          ": the table starts at line ", top.line, ", so ", what, ". If that is right, ",
          is_header ? concat("set header_line to ", top.line) : "start each line above it with \"# \""));
    };
    if (numbers.count > 0) warn(concat("the numbers in ", numbers.text(), " are left out"));
    if (titles.count > 0) warn(concat("the text in ", titles.text(), " is left out"));
    if (!is_header) layout_.empty_rows = head_.leading_empty_rows;
  }

  /// Warns if a header that was only guessed is much like a row.
  void check_guessed_header(const HeadRecord& header, const std::vector<bool>& numeric) {
    layout_.guessed_header_line = header.line;
    const std::vector<std::string> names = names_in(header, head_.delimiter);
    const std::span<const HeadRecord> below(&header + 1, head_.records.data() + head_.records.size());
    std::vector<std::string_view> above_numbers;
    for (std::size_t column = 0; column < std::min(names.size(), numeric.size()); ++column) {
      const std::string& name = names[column];
      if (name.empty()) continue;
      const auto repeats = [&](const HeadRecord& row) {
        return column < row.cells.size() && row.cells[column] == name;
      };
      if (std::ranges::any_of(below, repeats))
        return layout_.warn_header_may_be_row(excerpt(name) + " is also in a row");
      if (numeric[column]) above_numbers.emplace_back(name);
    }
    const auto odd = std::ranges::find_if_not(above_numbers, resembles_name);
    if (odd != above_numbers.end() &&
        2 * std::ranges::count_if(above_numbers, resembles_name) <= std::ssize(above_numbers))
      return layout_.warn_header_may_be_row(excerpt(*odd) + " is more like a value than a name");
    if (above_numbers.size() > 1 &&
        std::ranges::count(above_numbers, above_numbers[0]) == std::ssize(above_numbers))
      layout_.warn_header_may_be_row("it names every column of numbers " + excerpt(above_numbers[0]));
  }

  /// Returns the first record that has all the column names which the options use.
  [[nodiscard]] const HeadRecord* header_with_names() const {
    std::vector<CsvColumn> wanted = options_.columns;
    wanted.insert(wanted.end(), options_.fields.begin(), options_.fields.end());
    if (options_.label) wanted.push_back(*options_.label);
    std::erase_if(wanted,
                  [](const CsvColumn& column) { return !std::holds_alternative<std::string>(column); });
    if (wanted.empty()) return nullptr;
    for (const HeadRecord& record : head_.records) {
      if (record.filled() + 1 < layout_.width || (record.filled() == 1 && layout_.width > 1)) continue;
      const std::vector<std::string> names = names_in(record, head_.delimiter);
      const ColumnsByName columns(names);
      const auto is_there = [&](const CsvColumn& column) {
        return !columns.find(std::get<std::string>(column)).empty();
      };
      if (std::ranges::all_of(wanted, is_there)) return &record;
    }
    return nullptr;
  }

  /// Returns which columns have numbers below the records `above`. If the table has no numbers, it returns
  /// the columns of True and False, or else all columns.
  [[nodiscard]] std::vector<bool> numeric_columns(std::span<const HeadRecord> above) const {
    const bool has_numbers = above.size() < head_.records.size();
    std::vector<bool> numeric(layout_.width);
    for (const HeadRecord& record : std::span(head_.records).subspan(has_numbers ? above.size() : 0)) {
      for (std::size_t column = 0; column < std::min(numeric.size(), record.cells.size()); ++column) {
        const std::string_view cell = record.cells[column];
        numeric[column] =
            numeric[column] || (has_numbers ? is_number_cell(cell) : parse_bool(cell).has_value());
      }
    }
    if (!has_numbers && std::find(numeric.begin(), numeric.end(), true) == numeric.end()) numeric.flip();
    return numeric;
  }

  /// Among the records above the first number, returns the fullest one that has words where the rows have
  /// numbers. Titles and the names of column groups fill fewer cells.
  [[nodiscard]] const HeadRecord* header_among(std::span<const HeadRecord> above) const {
    const std::vector<bool> numeric = numeric_columns(above);
    const HeadRecord* best = nullptr;
    for (const HeadRecord& record : above) {
      if (record.comment() || record.cells.size() < layout_.width || 2 * record.filled() < layout_.width)
        continue;
      bool words = false;
      for (std::size_t column = 0; column < numeric.size(); ++column) {
        words = words ||
                (numeric[column] && !is_missing(record.cells[column]) && !parse_bool(record.cells[column]));
      }
      if (words && (best == nullptr || record.filled() > best->filled())) best = &record;
    }
    if (best != nullptr || above.empty() || !above.back().comment()) return best;
    return names_in(above.back(), head_.delimiter).size() == layout_.width ? &above.back() : nullptr;
  }

  void take_header(const HeadRecord& header) {
    layout_.names = names_in(header, head_.delimiter);
    layout_.width = layout_.names.size();
    layout_.rows = header.rest;
    layout_.first_line = header.next_line;
  }

  void choose_columns() {
    const ColumnsByName by_name(layout_.names);
    if (options_.label) layout_.label = position_of(*options_.label, by_name);
    for (const CsvColumn& column : options_.columns) layout_.features.push_back(position_of(column, by_name));
    for (const CsvColumn& column : options_.fields) layout_.fields.push_back(position_of(column, by_name));
    if (!options_.takes_all_columns) return;
    std::vector<std::size_t> unnamed;
    for (std::size_t column = 0; column < layout_.width; ++column) {
      if (column == layout_.label) continue;
      (layout_.names.empty() || !layout_.names[column].empty() ? layout_.features : unnamed)
          .push_back(column);
    }
    if (!unnamed.empty()) {
      layout_.warnings.push_back(
          concat(": ", layout_.describe(unnamed[0]), " has no name, like an index, so it is left out",
                 unnamed.size() > 1 ? concat(", with ", unnamed.size() - 1, " more") : "",
                 ". To read it, list it in columns"));
    }
    if (layout_.features.empty())
      refuse(" has no column but its label: is ", excerpt({&head_.delimiter, 1}), " its delimiter?");
  }

  [[nodiscard]] std::size_t position_of(const CsvColumn& column, const ColumnsByName& by_name) const {
    if (const auto* position = std::get_if<std::size_t>(&column)) {
      if (*position >= layout_.width)
        refuse(" has no column at position ", *position, ": they go from 0 to ", layout_.width - 1);
      return *position;
    }
    const auto& name = std::get<std::string>(column);
    const std::span<const std::size_t> found = by_name.find(name);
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
           proto::is_utf8(top) ? "" : ". It is not UTF-8, so set encoding");
  }

  std::string_view text_;
  const CsvOptions& options_;
  CsvHead head_;
  CsvLayout layout_;
};

}  // namespace

std::string CsvLayout::describe(std::size_t column) const {
  const bool named = column < names.size() && !names[column].empty();
  return concat("column ", column + 1, named ? concat(" (", excerpt(names[column]), ")") : "");
}

void CsvLayout::warn_header_may_be_row(const std::string& reason) {
  const std::uint64_t line = std::exchange(guessed_header_line, 0);
  if (line == 0) return;
  warnings.push_back(concat(": line ", line, " is taken for the header and left out, but it may be a row: ",
                            reason, ". If it is the header, set header_line to ", line,
                            ". If it is a row, set header_line to 0, and write NA where it lacks a number"));
}

CsvLayout find_layout(std::string_view text, const CsvOptions& options) {
  // Fields may be prose, whose punctuation says little about the delimiter. So a delimiter wins if it
  // splits some record into the names that the options use.
  if (!options.fields.empty() && !options.delimiter) {
    CsvOptions tried = options;
    for (const char delimiter : {',', ';', '\t', '|'}) {
      tried.delimiter = delimiter;
      if (LayoutFinder finder(text, tried); finder.finds_names()) return finder.find();
    }
  }
  return LayoutFinder(text, options).find();
}

bool is_missing(std::string_view cell) {
  // These are the words of pandas, the question mark of ARFF and the UCI repository, and the \N of databases.
  constexpr std::array<std::string_view, 21> kWords{
      "",     "NA",   "N/A", "n/a",      "NaN",    "nan",     "-NaN",    "-nan",     "NULL", "null", "None",
      "<NA>", "#N/A", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "?",    "\\N"};
  return std::ranges::find(kWords, cell) != kWords.end();
}

std::optional<bool> parse_bool(std::string_view cell) {
  if (cell == "True" || cell == "TRUE" || cell == "true") return true;
  return cell == "False" || cell == "FALSE" || cell == "false" ? std::optional(false) : std::nullopt;
}

std::string fold_name(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    // U+FF01 to U+FF5E are the full-width forms of "!" to "~", which East Asian keyboards type.
    const auto [bytes, code] = proto::take_character(name);
    if (code >= U'\uff01' && code <= U'\uff5e') {
      text += static_cast<char>(*code - U'\uff01' + '!');
    } else {
      text += bytes;
    }
  }
  text = proto::lowered(text);
  std::erase_if(text, [](char c) { return std::string_view(" \t\n_-.#").find(c) != std::string_view::npos; });
  return text;
}

}  // namespace stoker::daemon
