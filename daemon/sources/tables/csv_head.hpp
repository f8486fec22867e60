#pragma once

// The head of a table is its first records, from which its layout is inferred.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/tables/csv_layout.hpp"

namespace stoker::daemon {

struct HeadRecord {
  std::vector<std::string_view> cells;
  std::uint64_t line = 0;
  const char* start = nullptr;
  std::string_view rest;
  std::uint64_t next_line = 0;
  std::size_t number_bytes = 0;

  /// Returns whether the record is a "#" comment. A spreadsheet's errors, such as #N/A and #DIV/0!, are not
  /// comments.
  [[nodiscard]] bool comment() const;
  /// Returns how many cells are not empty.
  [[nodiscard]] std::size_t filled() const;
};

/// The first records that are not empty, as one delimiter splits them.
struct CsvHead {
  /// `line` is the number of the text's first line.
  CsvHead(std::string_view text, char separator, std::uint64_t line);

  char delimiter = ',';
  std::vector<HeadRecord> records;
  std::string error;  ///< The error that ended the records early, if there was one.
  /// The lines before the first record that have only delimiters or empty quotes.
  LineTally leading_empty_rows;
  /// The number of cells that fits the records best, and a score for that fit. The score counts the bytes in
  /// numbers, since a wrong delimiter leaves few numbers intact.
  std::size_t width = 0;
  std::size_t weight = 0;
};

/// Splits by the delimiter that is given, or else by the one that suits the text best. It starts at the
/// header's line, if that is given.
CsvHead read_head(std::string_view text, const CsvOptions& options);

/// Returns whether the cell is a number, and not a word for a missing value.
bool is_number_cell(std::string_view cell);

/// Returns whether a line that starts with "#" could be a row of a table of that width, perhaps one that is
/// cut short.
bool comment_resembles_row(const char* start, const std::vector<std::string_view>& cells, std::size_t width);

/// Returns whether a cell above a column of numbers looks more like a name than like an unreadable value,
/// such as "-", "12 kg" or "unknown".
bool resembles_name(std::string_view cell);

}  // namespace stoker::daemon
