#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/tensor.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// Says where the rows of one stacked field lie in a slot. Native queues and Python queues both stack with
/// it.
struct StackedField {
  std::uint64_t offset = 0;
  std::uint32_t rows = 0;
  std::uint64_t row_bytes = 0;
  /// The length of a row's first dimension if the field is time-major, and otherwise 1. A time-major field
  /// has the first step of every row, then the second step of every row, and so on.
  std::uint64_t steps = 1;

  /// Calls `produce` with room for the row's bytes. That room is the row itself, unless the field is
  /// time-major.
  template <class Produce>
  void write(std::byte* slot, std::uint32_t row, Scratch& scratch, const Produce& produce) const {
    if (steps <= 1) return produce(slot + offset + row * row_bytes);
    auto* values = scratch.room<std::byte>(static_cast<std::int64_t>(row_bytes));
    produce(values);
    copy(slot, row, values);
  }
  /// Copies a whole row from `values`.
  void copy(std::byte* slot, std::uint32_t row, const std::byte* values) const;
};

/// Returns what a message calls the first sample of the batch.
using DescribeFirstRow = std::function<std::string()>;

/// Throws BadSample unless a sample's value has the dtype and the shape of the first row's.
void require_same_type(std::string_view field, const common::TensorView& value,
                       const common::TensorView& first, const DescribeFirstRow& first_row);
/// Throws BadSample unless a sequence is like the first row's in all but its length.
void require_same_steps(std::string_view field, const common::TensorView& value,
                        const common::TensorView& first, const DescribeFirstRow& first_row);

}  // namespace stoker::daemon
