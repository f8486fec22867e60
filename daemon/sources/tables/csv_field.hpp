#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "daemon/sources/missing.hpp"
#include "daemon/sources/tables/csv_table.hpp"

namespace stoker::daemon {

/// An entry of the option `fields`, with its entry of `dtypes`.
struct CsvFieldRequest {
  std::string name;
  std::optional<proto::FieldType> type{};  ///< Without one, the type follows from the cells.
};

/// Makes one field of int64, float64 or text from a column of a source's files.
class CsvField {
 public:
  /// `column` is the field's position in CsvTable::columns(). Throws BadSpec.
  CsvField(const CsvFieldRequest& request, std::span<const CsvTable> tables, std::size_t column,
           const MissingOption& missing, Reporter& reporter);

  [[nodiscard]] const proto::Field& field() const { return field_; }
  /// Returns whether the cell has no value. In a field of text, words such as NA are values.
  [[nodiscard]] bool lacks_value(std::string_view cell) const;
  /// Converts a cell. The result stays valid until the next call. Throws BadSample.
  common::TensorView read(std::string_view cell);

 private:
  proto::Field field_;
  bool requires_value_;
  std::optional<DefaultValue> default_;
  std::int64_t integer_ = 0;
  double number_ = 0;
};

}  // namespace stoker::daemon
