#pragma once

#include <vector>

#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/slot_writer.hpp"
#include "daemon/pipeline/stacked_field.hpp"

namespace stoker::daemon {

/// Writes the results of a native queue's columns into a slot, one row at a time.
class BatchWriter {
 public:
  /// `columns` must outlive the writer.
  BatchWriter(Columns& columns, DescribeFirstRow first_row);

  /// Starts on a claim, which must be for the whole ticket unless all fields are fixed.
  void begin(const common::Claim& claim, common::Extents& extents);
  /// Writes the sample that the columns have prepared. Throws BadSample if it does not match the other rows.
  void write(std::uint32_t row);
  /// Writes the fields that had to wait for all rows, and lists the batch's parts in the slot.
  void finish();
  /// Returns these fields of the finished batch, which must be stacked.
  [[nodiscard]] BatchFields stacked_fields(const std::set<std::string>& names) const;

 private:
  /// One field of the current batch.
  struct Output {
    /// The dtype and shape of each row. Unless all fields are fixed, the first row sets them.
    common::TensorView row_type;
    StackedField stacked;
    /// The size of a sparse or padded field is known only after its last row. Until then its rows are kept
    /// here, with the offset at which each ends.
    std::vector<std::byte> staged;
    std::vector<std::uint64_t> ends;
  };

  void write_column(Column& column, std::uint32_t row);
  void stage(Column& column, std::uint32_t row);
  /// Returns where the field's rows go. The first row makes room for all, and the others must match it.
  const StackedField& stack(std::uint32_t field, std::uint32_t row, const common::TensorView& value);
  void set_row_type(std::uint32_t field, const common::TensorView& value);
  [[nodiscard]] std::byte* slot_start() const { return fixed_ ? fixed_slot_ : slot_.at(0); }
  void finish_padded(const Column& column);
  void finish_sparse(std::uint32_t field);

  Columns& columns_;
  const std::vector<proto::Field>& fields_;
  DescribeFirstRow first_row_;
  bool fixed_;
  std::vector<Output> outputs_;
  std::uint32_t rows_ = 0;
  /// The start of the slot if all fields are fixed. Such a slot never grows, so the address stays valid.
  std::byte* fixed_slot_ = nullptr;
  SlotWriter slot_;
  Scratch scratch_;
};

}  // namespace stoker::daemon
