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
  /// `line` is the number of the text's first.
  CsvRecords(std::string_view text, char delimiter, std::uint64_t line);

  /// Moves to the next record. It returns false at the end, and at a fault.
  bool next();

  /// Without the blanks and quotes around them. Quotes inside them are still doubled.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  /// Where the record starts.
  [[nodiscard]] std::uint64_t line() const { return line_; }
  [[nodiscard]] const char* start() const { return start_; }
  /// What follows the record.
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }
  [[nodiscard]] std::uint64_t next_line() const { return next_line_; }
  /// What is wrong with the record, if that ended the reading.
  [[nodiscard]] std::string_view fault() const { return fault_; }

 private:
  void skip_blanks();
  /// The quick way, eight bytes at once, through cells that end in the delimiter and have no quote, blank or
  /// control character.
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
  std::string_view fault_;
};

/// Replaces `text` by the cell's, in which quotes are single, lines end in a line feed, and no-break spaces
/// are plain.
void unescape(std::string_view cell, std::string& text);

/// How many cells there are up to the last that has something in it.
inline std::size_t filled_width(const std::vector<std::string_view>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace stoker::daemon
