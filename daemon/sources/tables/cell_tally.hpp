#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "daemon/sources/tables/line_tally.hpp"

namespace stoker::daemon {

/// Counts the kinds of cell in one column of a file, from which a field's type follows.
struct CellTally {
  LineTally missing;  ///< The cells that are empty, or have a word such as NA.
  std::uint64_t integers = 0;
  LineTally large_integers;  ///< Those of the integers that float64 might change.
  LineTally fractions;       ///< The other numbers.
  std::uint64_t points = 0;  ///< How many of the fractions have each decimal mark.
  std::uint64_t commas = 0;
  LineTally maybe_thousands;  ///< The fractions such as 1,234, if the decimal mark is not known.
  LineTally codes;            ///< The digits that would lose something as a number, such as 007.
  LineTally words;            ///< All other cells.
  double sum = 0;             ///< The sum of the numbers, by which a row of totals is recognised.

  /// `decimal` is the decimal mark. Without one, the cell may have either.
  void add(std::string_view cell, std::uint64_t line, std::optional<char> decimal);
};

/// Parses a cell that has no thousands separators. Either decimal mark is accepted.
std::optional<double> parse_number_cell(std::string_view cell);

}  // namespace stoker::daemon
