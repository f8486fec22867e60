#pragma once

#include <stdexcept>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/tables/csv_layout.hpp"

namespace stoker::daemon {

/// The start of a row in the payload. Its features follow.
struct CsvRow {
  std::uint64_t line = 0;
  /// The label's value, or the index of its class in the order of first appearance. It is NaN if the label is
  /// missing.
  double label = 0;
};

/// The end of the payload. Between the rows and this summary come the classes, sorted by name and each with
/// its index, and then the warnings.
struct CsvSummary {
  std::uint64_t rows = 0;
  std::uint64_t features = 0;
  std::uint64_t classes = 0;
  std::uint64_t fractions = 0;  ///< How many labels are numbers that are not whole.
  std::uint64_t hash = 0;
};

/// Ends a pass that took the labels for numbers. Its message names the first label that is not a number.
struct LabelsAreText : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Writes the payload in one pass. Throws BadSpec, or LabelsAreText. In that case, call it again with the
/// exception as `text_labels`.
void parse_csv(std::string_view text, const CsvOptions& options, const LabelsAreText* text_labels,
               PayloadWriter& writer, Reporter& reporter);

}  // namespace stoker::daemon
