#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/tables/cell_tally.hpp"
#include "daemon/sources/tables/csv_parser.hpp"

namespace stoker::daemon {

/// One parsed CSV file, which is mapped from the cache directory.
class CsvTable {
 public:
  struct Class {
    std::string_view name;
    std::uint64_t index;  ///< What CsvRow::label holds for it.
  };
  struct Column {
    CellTally cells;
    std::string_view description;  ///< Text such as `column 3 ("mass")`.
  };

  /// Parses the file unless the cache has it, and passes its warnings on. `cache_key` must cover `options`
  /// and `encoding`, but not the path. Throws BadSpec.
  CsvTable(const CsvOptions& options, const std::string& encoding, const std::string& cache_key, Cache& cache,
           Reporter& reporter);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const CsvSummary& summary() const { return summary_; }
  /// Returns the classes, sorted by name.
  [[nodiscard]] const std::vector<Class>& classes() const { return classes_; }
  /// Returns the column of each field.
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] std::string_view feature_names() const { return feature_names_; }
  /// Returns the warning that applies if the labels become float32. It is empty if none of them changes.
  [[nodiscard]] std::string_view float_label_warning() const { return float_label_warning_; }

  /// Returns the payload from the start of a row on.
  [[nodiscard]] std::string_view row(std::uint64_t number) const {
    return rows_.substr(offsets_.empty() ? number * fixed_bytes()
                                         : value_at<std::uint64_t>(offsets_, number * sizeof(number)));
  }
  /// Returns the size of the part of a row that comes before its cells.
  [[nodiscard]] std::size_t fixed_bytes() const { return sizeof(CsvRow) + summary_.features * sizeof(float); }
  /// Points `cells` at the text of each field in a result of row().
  void split_cells(std::string_view row, std::span<std::string_view> cells) const;

 private:
  std::string path_;
  CachedFile cached_;
  CsvSummary summary_;
  std::string_view rows_;
  std::string_view offsets_;
  std::vector<Class> classes_;
  std::vector<Column> columns_;
  std::string_view feature_names_;
  std::string_view float_label_warning_;
};

}  // namespace stoker::daemon
