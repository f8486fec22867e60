#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/sources/tables/line_tally.hpp"

namespace stoker::daemon {

/// A name, or a position from 0.
using CsvColumn = std::variant<std::string, std::size_t>;

/// What is left out is found from the file.
struct CsvOptions {
  std::string path;
  std::optional<CsvColumn> label;
  std::vector<CsvColumn> columns;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<std::uint64_t> header_line;  ///< 0 says that there is no header.
};

/// Where the table is in a text, and which of its columns are wanted.
struct CsvLayout {
  char delimiter = ',';
  std::vector<std::string> names;  ///< Empty where there is no header.
  std::size_t width = 0;           ///< The cells that every row has. Any more are empty.
  std::string_view rows;           ///< The text from the first row on.
  std::uint64_t first_line = 1;
  std::vector<std::size_t> features;
  std::optional<std::size_t> label;
  std::vector<std::string> warnings;  ///< Each is to follow the file's name.
  LineTally comments;                 ///< Those that are left out though they resemble rows.
  LineTally empty_rows;               ///< Those that are left out.
  /// The line of a header that no option named or placed, until a warning has doubted it. Otherwise 0.
  std::uint64_t guessed_header_line = 0;

  /// For a message: `column 3 ("mass")`, counting from 1 as lines do.
  [[nodiscard]] std::string describe(std::size_t column) const;
  /// Warns that the header may be a row, if it was only guessed.
  void doubt_header(const std::string& reason);
};

/// Judges by the text's first records. Throws BadSpec, which names the option that would settle a doubt.
CsvLayout find_layout(std::string_view text, const CsvOptions& options);

/// Whether the cell is empty, or one of the usual ways to say so.
bool is_missing(std::string_view cell);

std::optional<bool> truth_in(std::string_view cell);

/// A name without its case, width and separators, so that "Body Mass" is "body_mass".
std::string folded(std::string_view name);

}  // namespace stoker::daemon
