#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/sources/folders/folder_classes.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/tables/csv_table.hpp"

namespace stoker::daemon {

/// Makes the field "label" from the label columns of a source's files, whose classes it merges.
class CsvLabels {
 public:
  /// `chosen` is the option `classes`. Throws BadSpec.
  CsvLabels(std::span<const CsvTable> tables, const std::optional<ClassMap>& chosen,
            const MissingOption& missing, Reporter& reporter);

  [[nodiscard]] const proto::Field& field() const { return field_; }
  [[nodiscard]] const Labelling& labelling() const { return labelling_; }
  /// Returns the label of each of a file's classes, in the order of their first appearance there.
  [[nodiscard]] const std::vector<std::int64_t>& labels_in(std::size_t table) const { return labels_[table]; }

  /// Converts a CsvRow::label. The result stays valid until the next call. Throws BadSample.
  common::TensorView read(std::size_t table, double label);

 private:
  /// `extra` is a class that no file needs to have. Returns its label.
  std::optional<std::int64_t> merge_classes(std::span<const CsvTable> tables,
                                            const std::optional<ClassMap>& chosen,
                                            const std::optional<std::string>& extra);

  proto::Field field_{"label", {proto::FieldKind::tensor, proto::DType::int64, {}}};
  Labelling labelling_;
  std::vector<std::vector<std::int64_t>> labels_;
  std::optional<std::int64_t> default_class_;
  std::optional<DefaultValue> default_number_;
  std::int64_t whole_ = 0;
  float fraction_ = 0;
};

}  // namespace stoker::daemon
