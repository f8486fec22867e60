#pragma once

#include <stdexcept>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/tables/csv_layout.hpp"

namespace stoker::daemon {

/// Leads a row in the payload. Its features follow.
struct CsvRow {
  std::uint64_t line = 0;
  /// A number, or its class's place in the order of first appearance. NaN if it is missing.
  double label = 0;
};

/// Ends the payload. After the rows come the classes in the order of their names, each as its name and its
/// place, and then the warnings.
struct CsvSummary {
  std::uint64_t rows = 0;
  std::uint64_t features = 0;
  std::uint64_t classes = 0;
  std::uint64_t fractions = 0;  ///< How many labels are numbers that are not whole.
  std::uint64_t hash = 0;
};

/// Ends a pass that took the labels for numbers. Its text names the first that is none.
struct LabelsAreText : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Writes the payload in one pass. Throws BadSpec, or LabelsAreText, which a second pass is then given.
void parse_csv(std::string_view text, const CsvOptions& options, const LabelsAreText* text_labels,
               PayloadWriter& writer, Reporter& reporter);

}  // namespace stoker::daemon
