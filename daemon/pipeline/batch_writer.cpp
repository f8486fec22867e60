#include "daemon/pipeline/batch_writer.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::concat;
using proto::DType;
using proto::FieldKind;

BatchWriter::BatchWriter(Columns& columns, DescribeFirstRow first_row)
    : columns_(columns),
      fields_(columns.fields()),
      first_row_(std::move(first_row)),
      fixed_(proto::all_fixed(fields_)),
      outputs_(fields_.size()) {
  for (std::uint32_t field = 0; fixed_ && field < fields_.size(); ++field)
    set_row_type(field, {fields_[field].type.dtype.value(), fields_[field].type.shape});
}

void BatchWriter::begin(const common::Claim& claim, common::Extents& extents) {
  rows_ = claim.ticket.rows;
  for (Output& output : outputs_) output.stacked.rows = rows_;
  if (!fixed_) return slot_.begin(claim, extents);
  const common::Mapping& slot = extents.of(claim.slot);
  STOKER_CHECK(proto::field_offset(fields_, fields_.size(), claim.ticket) <= slot.extent.bytes);
  fixed_slot_ = slot.data.get();
  for (std::size_t field = 0; field < fields_.size(); ++field)
    outputs_[field].stacked.offset = proto::field_offset(fields_, field, claim.ticket);
}

void BatchWriter::write(std::uint32_t row) {
  for (Column& column : columns_.all()) {
    write_column(column, row);
    std::uint32_t field = column.field;
    for (const std::int64_t& extra : column.chain.extras()) {
      const StackedField& stacked = stack(++field, row, {DType::int64, {}});
      stacked.copy(slot_start(), row, reinterpret_cast<const std::byte*>(&extra));
    }
  }
}

void BatchWriter::write_column(Column& column, std::uint32_t row) {
  const common::TensorView& value = *column.result;
  if (!fixed_) {
    const proto::Field& field = fields_[column.field];
    if (is_list(field.type.kind))
      return column.chain.write(slot_.at(slot_.add(column.field, value.dtype, value.shape)));
    if (row > 0 && column.chain.pads())
      require_same_steps(field.name, value, outputs_[column.field].row_type, first_row_);
    if (field.type.kind == FieldKind::sparse || column.chain.padder()) return stage(column, row);
  }
  const StackedField& stacked = stack(column.field, row, value);
  stacked.write(slot_start(), row, scratch_, [&](std::byte* out) { column.chain.write(out); });
}

void BatchWriter::stage(Column& column, std::uint32_t row) {
  const common::TensorView& value = *column.result;
  Output& output = outputs_[column.field];
  if (row == 0) {
    output.row_type = value;
    output.staged.clear();
    output.ends.clear();
  }
  const std::size_t start = output.staged.size();
  output.staged.resize(output.ends.emplace_back(start + value.shape.bytes(value.dtype)));
  column.chain.write(output.staged.data() + start);
}

const StackedField& BatchWriter::stack(std::uint32_t field, std::uint32_t row,
                                       const common::TensorView& value) {
  Output& output = outputs_[field];
  if (fixed_ || row > 0) {
    require_same_type(fields_[field].name, value, output.row_type, first_row_);
  } else {
    set_row_type(field, value);
    output.stacked.offset = slot_.add(field, value.dtype, fields_[field].type.batched(value.shape, rows_));
  }
  return output.stacked;
}

void BatchWriter::set_row_type(std::uint32_t field, const common::TensorView& value) {
  Output& output = outputs_[field];
  output.row_type = value;
  output.stacked.row_bytes = value.shape.bytes(value.dtype);
  output.stacked.steps = fields_[field].type.sequence && value.shape.rank() > 0 ? value.shape[0] : 1;
}

void BatchWriter::finish() {
  if (fixed_) return;
  for (const Column& column : columns_.all()) {
    if (column.chain.padder()) finish_padded(column);
    if (fields_[column.field].type.kind == FieldKind::sparse) finish_sparse(column.field);
  }
  slot_.finish();
}

BatchFields BatchWriter::stacked_fields(const std::set<std::string>& names) const {
  BatchFields stacked;
  for (std::uint32_t field = 0; field < fields_.size(); ++field) {
    if (!names.contains(fields_[field].name)) continue;
    const Output& output = outputs_[field];
    const auto column = std::ranges::find(columns_.all(), field, &Column::field);
    stacked[fields_[field].name] = {
        output.row_type.dtype, output.row_type.shape.stacked(rows_), slot_start() + output.stacked.offset,
        column == columns_.all().end() ? std::nullopt : column->chain.channels_first()};
  }
  return stacked;
}

void BatchWriter::finish_padded(const Column& column) {
  const Padder& padder = column.chain.padder().value();
  const Output& output = outputs_[column.field];
  const auto staged_row = [&](std::uint32_t row) {
    const std::uint64_t start = row == 0 ? 0 : output.ends[row - 1];
    return std::span(output.staged).subspan(start, output.ends[row] - start);
  };
  std::size_t largest = 0;
  for (std::uint32_t row = 0; row < rows_; ++row) largest = std::max(largest, staged_row(row).size());
  common::TensorView padded = output.row_type;
  const std::int64_t step = std::max<std::int64_t>(step_bytes(padded.dtype, padded.shape), 1);
  padded.shape[0] = padder.round_up(static_cast<std::int64_t>(largest) / step);
  const StackedField& stacked = stack(column.field, 0, padded);
  for (std::uint32_t row = 0; row < rows_; ++row) {
    stacked.write(slot_start(), row, scratch_, [&](std::byte* out) {
      padder.pad(padded.dtype, staged_row(row), {out, stacked.row_bytes});
    });
  }
}

void BatchWriter::finish_sparse(std::uint32_t field) {
  constexpr std::uint64_t kEntryBytes = sizeof(std::int32_t) + sizeof(float);
  const Output& output = outputs_[field];
  const auto count = static_cast<std::int64_t>(output.staged.size() / kEntryBytes);
  if (count > INT32_MAX)
    throw common::BadSample(
        concat("a sparse batch has ", count, " values, and the limit is ", INT32_MAX, ": lower batch_size"));
  const std::uint64_t starts = slot_.add(field, DType::int32, {rows_ + 1});
  const std::uint64_t indices = slot_.add(field, DType::int32, {count});
  const std::uint64_t values = slot_.add(field, DType::float32, {count});
  auto* indptr = reinterpret_cast<std::int32_t*>(slot_.at(starts));
  indptr[0] = 0;
  for (std::uint64_t row = 0, start = 0; row < rows_; start = output.ends[row++]) {
    const std::uint64_t half = (output.ends[row] - start) / 2;
    std::copy_n(output.staged.data() + start, half, slot_.at(indices) + start / 2);
    std::copy_n(output.staged.data() + start + half, half, slot_.at(values) + start / 2);
    indptr[row + 1] = static_cast<std::int32_t>(output.ends[row] / kEntryBytes);
  }
}

}  // namespace stoker::daemon
