#pragma once

#include <stdexcept>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/tables/csv_layout.hpp"

namespace stoker::daemon {

/// Raise this with any change to the payload's layout or meaning.
inline constexpr std::uint64_t kCsvVersion = 3;

/// The start of a row in the payload. Its features follow. If there are fields, the text of each one's cell
/// comes next, after its length in 4 bytes, and then padding to a multiple of 8 bytes.
struct CsvRow {
  std::uint64_t line = 0;
  /// The label's value, or the index of its class in the order of first appearance. It is NaN if the label is
  /// missing.
  double label = 0;
};

/// The end of the payload. These parts lie between the rows and this summary:
/// - the classes, sorted by name and each with its index;
/// - each row's offset, if there are fields;
/// - for each field, its CellTally and a description of its column;
/// - the features' names as one text, which is empty if there is no header;
/// - the warning that applies if the labels become float32, which may be empty;
/// - the other warnings.
struct CsvSummary {
  std::uint64_t rows = 0;
  std::uint64_t features = 0;
  std::uint64_t classes = 0;
  std::uint64_t fractions = 0;  ///< How many labels are numbers that are not whole.
  std::uint64_t hash = 0;       ///< The hash of the rows and the classes. Saved states depend on it.
  std::uint64_t rows_bytes = 0;
  LineTally unlabelled;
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
