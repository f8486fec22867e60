#pragma once

#include <functional>
#include <vector>

#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/slot_writer.hpp"

namespace stoker::daemon {

/// Puts each sample's columns in their places in a slot.
class BatchWriter {
 public:
  /// `columns` must outlive it. `first_row` describes the claim's first sample, for errors.
  BatchWriter(Columns& columns, std::function<std::string()> first_row);

  /// Unless all fields are fixed, the claim is for the whole ticket.
  void begin(const common::Claim& claim, common::Extents& extents);
  /// Writes the sample that the columns have prepared. Throws BadSample if it does not go with the others.
  void write(std::uint32_t row);
  void finish();

 private:
  /// One field of the batch in hand.
  struct Place {
    proto::DType dtype{};  ///< These two are of each row. Unless the field is fixed, the first row sets them.
    proto::Shape shape;
    std::uint64_t offset = 0;
    std::uint64_t row_bytes = 0;
    /// The rows of a field whose size is known only once all are there, and where each ends.
    std::vector<std::byte> staged;
    std::vector<std::uint64_t> ends;
  };

  void write_column(Column& column, std::uint32_t row);
  /// The first row makes the field's tensor, and the others must match it.
  void stack(std::uint32_t field, std::uint32_t row, proto::DType dtype, const proto::Shape& shape);
  void match(std::uint32_t field, proto::DType dtype, const proto::Shape& shape) const;
  /// Throws BadSample unless a sequence is like the first row's in all but its length.
  void match_steps(std::uint32_t field, const common::TensorView& value) const;
  [[nodiscard]] std::byte* address(const Place& place) const;
  /// Copies a whole row into a tensor field, time-major if the field is.
  void put(std::uint32_t field, std::uint32_t row, const std::byte* values) const;
  void finish_padded(const Column& column);
  void finish_sparse(std::uint32_t field);

  Columns& columns_;
  const std::vector<proto::Field>& fields_;
  std::function<std::string()> first_row_;
  bool fixed_;
  std::vector<Place> places_;
  std::uint32_t rows_ = 0;
  std::byte* base_ = nullptr;  ///< Of a slot that cannot grow.
  SlotWriter slot_;
  Scratch row_;
};

}  // namespace stoker::daemon
