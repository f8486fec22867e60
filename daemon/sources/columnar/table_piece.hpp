#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "proto/document.hpp"

namespace stoker::daemon {

/// Some neighbouring rows of a table's columns, laid out as stoker_helpers/table_columns.py says.
class TablePiece {
 public:
  /// `bytes` must be aligned to 8, and must outlive the piece.
  TablePiece(const proto::Document& layout, std::string_view bytes);

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  /// Returns a row's value, or nothing if that is null or holds a null. The value points into the piece, or
  /// into `scratch`. Throws BadSample if it has lists of different lengths side by side.
  std::optional<common::TensorView> read(std::size_t column, std::uint64_t row, const proto::Field& field,
                                         std::string& scratch) const;
  /// Returns the size of a row's values in one column.
  [[nodiscard]] std::uint64_t bytes_in(std::size_t column, std::uint64_t row) const;

 private:
  struct Level {
    [[nodiscard]] std::uint64_t start_of(std::uint64_t item) const {
      return offsets != nullptr ? offsets[item] : item * size;
    }

    const char* nulls;
    const std::uint64_t* offsets;
    std::uint64_t size;
  };
  struct Column {
    std::string_view values;
    std::vector<Level> levels{};
  };

  std::uint64_t rows_;
  std::vector<Column> columns_;
};

}  // namespace stoker::daemon
