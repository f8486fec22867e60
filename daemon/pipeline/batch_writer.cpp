#include "daemon/pipeline/batch_writer.hpp"

#include <algorithm>
#include <cstring>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::concat;
using proto::DType;
using proto::FieldKind;

BatchWriter::BatchWriter(Columns& columns, std::function<std::string()> first_row)
    : columns_(columns),
      fields_(columns.fields()),
      first_row_(std::move(first_row)),
      fixed_(proto::all_fixed(fields_)),
      places_(fields_.size()) {
  for (std::size_t field = 0; fixed_ && field < fields_.size(); ++field) {
    Place& place = places_[field];
    place.dtype = fields_[field].type.dtype.value();
    place.shape = fields_[field].type.shape;
    place.row_bytes = place.shape.bytes(place.dtype);
  }
}

void BatchWriter::begin(const common::Claim& claim, common::Extents& extents) {
  rows_ = claim.ticket.rows;
  if (!fixed_) return slot_.begin(claim, extents);
  const common::Mapping& slot = extents.of(claim.slot);
  STOKER_CHECK(proto::field_offset(fields_, fields_.size(), claim.ticket) <= slot.extent.bytes);
  base_ = slot.data.get();
  for (std::size_t field = 0; field < fields_.size(); ++field)
    places_[field].offset = proto::field_offset(fields_, field, claim.ticket);
}

void BatchWriter::write(std::uint32_t row) {
  for (Column& column : columns_.all()) {
    write_column(column, row);
    std::uint32_t field = column.field;
    for (const std::int64_t& extra : column.chain.extras()) {
      stack(++field, row, DType::int64, {});
      put(field, row, reinterpret_cast<const std::byte*>(&extra));
    }
  }
}

void BatchWriter::write_column(Column& column, std::uint32_t row) {
  const proto::FieldType& type = fields_[column.field].type;
  const common::TensorView& value = *column.result;
  Place& place = places_[column.field];
  if (!fixed_ && is_list(type.kind))
    return column.chain.write(slot_.at(slot_.add(column.field, value.dtype, value.shape)));
  if (!fixed_ && (type.kind == FieldKind::sparse || column.chain.padder())) {
    if (row == 0) {
      place.dtype = value.dtype;
      place.shape = value.shape;
      place.staged.clear();
      place.ends.clear();
    }
    if (type.kind != FieldKind::sparse) match_steps(column.field, value);
    const std::size_t start = place.staged.size();
    place.staged.resize(place.ends.emplace_back(start + value.shape.bytes(value.dtype)));
    return column.chain.write(place.staged.data() + start);
  }
  if (!fixed_ && row > 0 && column.chain.pads()) match_steps(column.field, value);
  stack(column.field, row, value.dtype, value.shape);
  if (!type.sequence) return column.chain.write(address(place) + row * place.row_bytes);
  auto* values = row_.room<std::byte>(static_cast<std::int64_t>(place.row_bytes));
  column.chain.write(values);
  put(column.field, row, values);
}

void BatchWriter::stack(std::uint32_t field, std::uint32_t row, DType dtype, const proto::Shape& shape) {
  if (fixed_ || row > 0) return match(field, dtype, shape);
  Place& place = places_[field];
  place.dtype = dtype;
  place.shape = shape;
  place.row_bytes = shape.bytes(dtype);
  place.offset = slot_.add(field, dtype, fields_[field].type.batched(shape, rows_));
}

void BatchWriter::match(std::uint32_t field, DType dtype, const proto::Shape& shape) const {
  const Place& place = places_[field];
  if (dtype == place.dtype && std::ranges::equal(shape.dims(), place.shape.dims())) return;
  STOKER_CHECK(!fixed_);
  throw common::BadSample(
      concat("its \"", fields_[field].name, "\" is ", name(dtype), " ", to_string(shape), ", but that of ",
             first_row_(), " in the same batch is ", name(place.dtype), " ", to_string(place.shape),
             dtype != place.dtype ? ": cast them to one dtype"
                                  : ": give them one size, with resize([height, width]) or a crop"));
}

void BatchWriter::match_steps(std::uint32_t field, const common::TensorView& value) const {
  const Place& place = places_[field];
  const proto::Shape step(value.shape.dims().subspan(1));
  const proto::Shape first_step(place.shape.dims().subspan(1));
  if (value.dtype == place.dtype && step == first_step) return;
  throw common::BadSample(concat(
      "its \"", fields_[field].name, "\" has steps of ", name(value.dtype), " ", to_string(step),
      ", but that of ", first_row_(), " in the same batch has steps of ", name(place.dtype), " ",
      to_string(first_step), ": ",
      step == first_step ? "cast them to one dtype before pad_sequence"
                         : "pad_sequence pads only the first dimension, so make the others equal before it, "
                           "such as the channels of audio"));
}

std::byte* BatchWriter::address(const Place& place) const {
  return fixed_ ? base_ + place.offset : slot_.at(place.offset);
}

void BatchWriter::put(std::uint32_t field, std::uint32_t row, const std::byte* values) const {
  const Place& place = places_[field];
  if (place.row_bytes == 0) return;
  const std::uint64_t steps = fields_[field].type.sequence && place.shape.rank() > 0 ? place.shape[0] : 1;
  const std::uint64_t step = place.row_bytes / steps;
  std::byte* out = address(place) + row * step;
  for (std::uint64_t time = 0; time < steps; ++time)
    std::memcpy(out + time * rows_ * step, values + time * step, step);
}

void BatchWriter::finish() {
  if (fixed_) return;
  for (const Column& column : columns_.all()) {
    if (column.chain.padder()) finish_padded(column);
    if (fields_[column.field].type.kind == FieldKind::sparse) finish_sparse(column.field);
  }
  slot_.finish();
}

void BatchWriter::finish_padded(const Column& column) {
  const Padder& padder = column.chain.padder().value();
  const Place& place = places_[column.field];
  const std::int64_t step = step_bytes(place.dtype, place.shape);
  const auto start_of = [&](std::uint32_t row) { return row == 0 ? 0 : place.ends[row - 1]; };
  std::uint64_t largest = 0;
  for (std::uint32_t row = 0; row < rows_; ++row)
    largest = std::max(largest, place.ends[row] - start_of(row));
  proto::Shape shape = place.shape;
  shape[0] = padder.round_up(static_cast<std::int64_t>(largest) / std::max<std::int64_t>(step, 1));
  stack(column.field, 0, place.dtype, shape);
  auto* padded = row_.room<std::byte>(shape[0] * step);
  for (std::uint32_t row = 0; row < rows_; ++row) {
    std::byte* end =
        std::copy(place.staged.data() + start_of(row), place.staged.data() + place.ends[row], padded);
    padder.fill(place.dtype, end, padded + place.row_bytes - end);
    put(column.field, row, padded);
  }
}

void BatchWriter::finish_sparse(std::uint32_t field) {
  constexpr std::uint64_t kEntryBytes = sizeof(std::int32_t) + sizeof(float);
  const Place& place = places_[field];
  const auto count = static_cast<std::int64_t>(place.staged.size() / kEntryBytes);
  if (count > INT32_MAX)
    throw common::BadSample(
        concat("a sparse batch has ", count, " values, and the limit is ", INT32_MAX, ": lower batch_size"));
  const std::uint64_t starts = slot_.add(field, DType::int32, {rows_ + 1});
  const std::uint64_t indices = slot_.add(field, DType::int32, {count});
  const std::uint64_t values = slot_.add(field, DType::float32, {count});
  auto* indptr = reinterpret_cast<std::int32_t*>(slot_.at(starts));
  indptr[0] = 0;
  for (std::uint64_t row = 0, start = 0; row < rows_; start = place.ends[row++]) {
    const std::uint64_t half = (place.ends[row] - start) / 2;
    std::copy_n(place.staged.data() + start, half, slot_.at(indices) + start / 2);
    std::copy_n(place.staged.data() + start + half, half, slot_.at(values) + start / 2);
    indptr[row + 1] = static_cast<std::int32_t>(place.ends[row] / kEntryBytes);
  }
}

}  // namespace stoker::daemon
