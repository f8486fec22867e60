#include "daemon/sources/tables/csv_field.hpp"

#include <limits>

#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;
using proto::FieldType;

/// Adds up the tallies of one column over all the files.
class ColumnCells {
 public:
  ColumnCells(std::span<const CsvTable> tables, std::size_t column) : tables_(tables), column_(column) {}

  [[nodiscard]] std::uint64_t count(std::uint64_t CellTally::*kind) const {
    std::uint64_t sum = 0;
    for (const CsvTable& table : tables_) sum += table.columns()[column_].cells.*kind;
    return sum;
  }

  [[nodiscard]] std::uint64_t count(LineTally CellTally::*kind) const {
    std::uint64_t sum = 0;
    for (const CsvTable& table : tables_) sum += (table.columns()[column_].cells.*kind).count;
    return sum;
  }

  /// Returns where the first cell of that kind is, as in `a.csv, line 3, column 2 ("id")`. There must be one.
  [[nodiscard]] std::string first(LineTally CellTally::*kind) const {
    for (const CsvTable& table : tables_) {
      const auto& [cells, description] = table.columns()[column_];
      if ((cells.*kind).count > 0)
        return concat(table.path(), ", line ", (cells.*kind).line, ", ", description);
    }
    throw common::Bug("a column has no cell of the kind that it counts");
  }

  [[nodiscard]] bool has_both_marks() const {
    return count(&CellTally::points) > 0 && count(&CellTally::commas) > 0;
  }

 private:
  std::span<const CsvTable> tables_;
  std::size_t column_;
};

/// Returns the narrowest type that holds every cell unchanged. It warns if text was probably not intended.
FieldType infer_field_type(const std::string& name, const ColumnCells& cells,
                           const proto::Document& default_value, Reporter& reporter) {
  const std::uint64_t fractions = cells.count(&CellTally::fractions);
  const std::uint64_t numbers = cells.count(&CellTally::integers) + fractions;
  const auto text_because = [&](LineTally CellTally::*kind, std::string_view problem) {
    reporter.warn(concat(cells.first(kind), problem,
                         ", so the field is text. If it should be, set dtypes to {\"", name, "\": \"str\"}"));
    return FieldType::of_text();
  };
  if (cells.count(&CellTally::codes) > 0) return FieldType::of_text();
  if (const std::uint64_t words = cells.count(&CellTally::words); words > 0)
    return words < numbers ? text_because(&CellTally::words, " is not a number, as most others are")
                           : FieldType::of_text();
  if (cells.has_both_marks())
    return text_because(&CellTally::fractions, " and later lines have both decimal marks");
  if (fractions > 0 && cells.count(&CellTally::large_integers) > 0)
    return text_because(&CellTally::large_integers, " is too large for the float64 that other cells need");
  // A column with no value at all takes its default's type.
  if (numbers == 0 && default_value.text()) return FieldType::of_text();
  const bool whole = numbers > 0 ? fractions == 0 : default_value.integer().has_value();
  return {FieldKind::tensor, whole ? DType::int64 : DType::float64, {}};
}

/// Throws BadSpec unless the cells are numbers of that type, with a decimal mark that is beyond doubt.
void check_number_cells(const proto::Field& field, const ColumnCells& cells) {
  const auto refuse_any = [&](LineTally CellTally::*kind, std::string_view what) {
    if (cells.count(kind) == 0) return;
    throw BadSpec(concat(cells.first(kind), " is not ", what, ", but dtypes makes \"", field.name, "\" ",
                         name(field.type.dtype.value())));
  };
  refuse_any(&CellTally::words, "a number");
  if (field.type.dtype == DType::int64) refuse_any(&CellTally::fractions, "written as a whole number");
  const std::uint64_t doubtful = cells.count(&CellTally::maybe_thousands);
  if (doubtful > 0 && (cells.has_both_marks() ||
                       doubtful == cells.count(&CellTally::points) + cells.count(&CellTally::commas))) {
    throw BadSpec(concat(
        cells.first(&CellTally::maybe_thousands),
        " may have decimals or thousands, and no other cell says which: set decimal to \".\" or \",\""));
  }
}

}  // namespace

CsvField::CsvField(const CsvFieldRequest& request, std::span<const CsvTable> tables, std::size_t column,
                   const MissingOption& missing, Reporter& reporter)
    : field_{request.name, {}}, requires_value_(missing.requires_all()) {
  const ColumnCells cells(tables, column);
  field_.type =
      request.type ? *request.type : infer_field_type(field_.name, cells, missing[field_.name], reporter);
  default_ = missing.default_for(field_);
  if (field_.type.kind == FieldKind::text) return;
  check_number_cells(field_, cells);
  // An integer has no NaN.
  requires_value_ = requires_value_ || field_.type.dtype == DType::int64;
  const std::uint64_t gaps = cells.count(&CellTally::missing);
  if (gaps == 0 || !requires_value_ || default_ || missing.drops()) return;
  reporter.warn(concat(cells.first(&CellTally::missing), " has no value",
                       gaps > 1 ? concat(", like ", gaps - 1, " more") : "",
                       ". Such rows are bad samples: ", kMissingRemedy));
}

bool CsvField::lacks_value(std::string_view cell) const {
  return field_.type.kind == FieldKind::text ? cell.empty() : is_missing(proto::trimmed(cell));
}

common::TensorView CsvField::read(std::string_view cell) {
  const bool lacking = lacks_value(cell);
  if (lacking && default_) return default_->view();
  if (lacking && requires_value_)
    throw common::BadSample(concat("its \"", field_.name, "\" is missing: fill it in, or ", kMissingRemedy));
  if (field_.type.kind == FieldKind::text) return view_of_bytes(cell);
  if (field_.type.dtype == DType::float64) {
    const std::optional<double> number =
        lacking ? std::numeric_limits<double>::quiet_NaN() : parse_number_cell(proto::trimmed(cell));
    if (number) return {DType::float64, {}, data_of(&(number_ = *number))};
  } else if (const std::optional<std::int64_t> integer = parse_plain_integer(proto::trimmed(cell))) {
    return {DType::int64, {}, data_of(&(integer_ = *integer))};
  }
  throw common::BadSample(concat("its \"", field_.name, "\" is ", excerpt(cell), ", which is too large for ",
                                 name(field_.type.dtype.value())));
}

}  // namespace stoker::daemon
