#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/sources/columnar/table_piece.hpp"
#include "daemon/sources/columnar/table_reader.hpp"
#include "daemon/sources/missing.hpp"

namespace stoker::daemon {

/// The first of a dataset's files that has rows. Writers infer no types for an empty one.
struct FirstTable {
  FirstTable(TableReader& reader, const std::vector<std::string>& paths);

  std::size_t number = 0;
  TableFile file;
  std::vector<proto::Document> columns;
};

/// The fields of a Parquet or Arrow dataset, and the columns that they come from. Each thread needs a copy.
class TableFields {
 public:
  /// Chooses the fields by the options `fields` and `missing`, among the first file's columns. Throws
  /// BadSpec.
  TableFields(const proto::Arguments& arguments, const FirstTable& table, Reporter& reporter);

  [[nodiscard]] const std::vector<proto::Field>& fields() const { return fields_; }
  /// Returns the names that the file has for the values of the field "label".
  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }
  /// Returns a `wanted` that selects every field.
  [[nodiscard]] const std::vector<bool>& all() const { return all_; }
  [[nodiscard]] bool drops_rows() const { return drops_rows_; }
  /// Returns the "columns" of a request to the helper. Its pieces then have only the wanted fields.
  [[nodiscard]] proto::Document columns(const std::vector<bool>& wanted) const;
  /// Checks the helper's description of a file. Throws BadSpec if that lacks a column which `missing` does
  /// not provide for. It warns once if the file has more columns than the first, and the user has chosen
  /// none.
  void check_file(const proto::Document& described, const std::string& shown, Reporter& reporter);

  /// Sets the `wanted` ones of `values`, from a piece that has the fields in `stored`. They stay valid until
  /// the next call, and for as long as the piece. Throws BadSample.
  void read(const TablePiece& piece, std::uint64_t row, const std::vector<bool>& stored,
            const std::vector<bool>& wanted, std::span<common::TensorView> values);
  /// Returns whether a row of a piece that has all the fields is free of nulls.
  bool is_complete(const TablePiece& piece, std::uint64_t row);

 private:
  struct Column {
    std::string name;
    std::string signature;
    std::optional<DefaultValue> default_value{};
    std::string scratch{};
  };

  void add(const std::string& field, const proto::Document& column);

  std::vector<proto::Field> fields_;
  std::vector<Column> columns_;
  std::vector<std::string> classes_;
  std::vector<bool> all_;
  bool drops_rows_ = false;
  /// The names of the first file's columns, by which a later file's extra column is noticed. It is not set if
  /// the user has chosen the fields, or once there has been a warning.
  std::optional<std::vector<std::string>> expected_names_;
};

}  // namespace stoker::daemon
