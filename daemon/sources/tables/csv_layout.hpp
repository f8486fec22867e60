#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/sources/tables/line_tally.hpp"

namespace stoker::daemon {

/// A column's name, or its position counted from 0.
using CsvColumn = std::variant<std::string, std::size_t>;

/// The user's options. Those that are not given are inferred from the file.
struct CsvOptions {
  std::string path;
  std::optional<CsvColumn> label;
  std::vector<CsvColumn> columns;
  std::vector<CsvColumn> fields;  ///< The columns that each become a field of their own.
  /// Whether the features are all other columns, as they are if neither `columns` nor `fields` is given.
  bool takes_all_columns = true;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<std::uint64_t> header_line;  ///< The value 0 means that there is no header.
};

/// Where the table is in a text, and which of its columns are wanted.
struct CsvLayout {
  char delimiter = ',';
  std::vector<std::string> names;  ///< This is empty if there is no header.
  std::size_t width = 0;  ///< The number of cells that every row has. Any further cells must be empty.
  std::string_view rows;  ///< The text from the first row on.
  std::uint64_t first_line = 1;
  std::vector<std::size_t> features;
  std::vector<std::size_t> fields;
  std::optional<std::size_t> label;
  std::vector<std::string> warnings;  ///< Each warning is appended to the file's name.
  LineTally comments;                 ///< The comments that are left out although they resemble rows.
  LineTally empty_rows;               ///< The empty rows that are left out.
  /// The header's line if the header was only guessed and no warning has said so yet. Otherwise it is 0.
  std::uint64_t guessed_header_line = 0;

  /// Describes a column for a message, as in `column 3 ("mass")`. It counts from 1, as line numbers do.
  [[nodiscard]] std::string describe(std::size_t column) const;
  /// Warns that the header may be a row, if it was only guessed.
  void warn_header_may_be_row(const std::string& reason);
};

/// Infers the layout from the text's first records. If that is ambiguous it throws BadSpec, which names the
/// option to set.
CsvLayout find_layout(std::string_view text, const CsvOptions& options);

/// Returns whether the cell is empty, or is one of the usual words for a missing value.
bool is_missing(std::string_view cell);

std::optional<bool> parse_bool(std::string_view cell);

/// Normalises a name's case, full-width letters and separators, so that "Body Mass" matches "body_mass".
std::string fold_name(std::string_view name);

}  // namespace stoker::daemon
