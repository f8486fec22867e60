#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::daemon {

/// Splits a text into records and cells as RFC 4180 does, at any delimiter and with any line ends.
/// A space as the delimiter stands for any run of blanks.
class CsvRecords {
 public:
  /// `line` is the number of the text's first line.
  CsvRecords(std::string_view text, char delimiter, std::uint64_t line);

  /// Moves to the next record. It returns false at the end, and at an error.
  bool next();

  /// Returns the cells without the blanks and quotes around them. Quotes inside them are still doubled.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  /// Replaces `text` with a cell's text as it was meant. Between quotes, that keeps the blanks at its ends,
  /// has single quotes for doubled ones, and ends its lines in a line feed.
  void copy_exact_text(std::size_t column, std::string& text) const;
  /// Returns the line on which the record starts.
  [[nodiscard]] std::uint64_t line() const { return line_; }
  [[nodiscard]] const char* start() const { return start_; }
  /// Returns the text after the record.
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }
  [[nodiscard]] std::uint64_t next_line() const { return next_line_; }
  /// Returns what is wrong with the record, if an error ended the reading.
  [[nodiscard]] std::string_view error() const { return error_; }

 private:
  void skip_blanks();
  /// The fast path. It takes cells eight bytes at a time, as long as they end in the delimiter and have no
  /// quote, blank or control character.
  void take_bare_cells();
  bool take_delimiter();
  void take_line_end();
  std::string_view cell_from(const char* start);
  std::string_view quoted_cell();

  const char* at_;
  const char* end_;
  const char* start_ = nullptr;
  char delimiter_;
  std::uint64_t line_ = 0;
  std::uint64_t next_line_;
  std::array<bool, 256> stops_{};
  std::vector<std::string_view> cells_;
  /// The column of each cell that is in quotes, and all that lies between those.
  std::vector<std::pair<std::size_t, std::string_view>> quoted_;
  std::string_view error_;
};

/// Replaces `text` with the cell's text, in which doubled quotes are single, lines end in a line feed, and
/// no-break spaces are plain spaces.
void unescape(std::string_view cell, std::string& text);

/// Returns the number of cells up to the last one that is not empty.
inline std::size_t filled_width(const std::vector<std::string_view>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace stoker::daemon
