#include "proto/field.hpp"

#include <algorithm>
#include <limits>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::proto {

Shape::Shape(std::span<const std::int64_t> dims) : rank_(dims.size()) {
  if (rank_ > kMaxRank) throw BadSpec(concat("a tensor has ", rank_, " dimensions; the limit is ", kMaxRank));
  std::copy(dims.begin(), dims.end(), dims_.begin());
}

bool Shape::known() const {
  return std::all_of(dims_.begin(), dims_.end(), [](std::int64_t dim) { return dim >= 0; });
}

std::uint64_t Shape::bytes(DType dtype) const {
  std::uint64_t total = size_of(dtype);
  for (const std::int64_t dim : dims()) {
    if (__builtin_mul_overflow(total, dim, &total)) total = std::numeric_limits<std::uint64_t>::max();
  }
  return total;
}

Shape Shape::stacked(std::int64_t rows) const {
  std::array<std::int64_t, kMaxRank + 1> all{rows};
  std::copy(dims_.begin(), dims_.end(), all.begin() + 1);
  return Shape(std::span(all).first(rank_ + 1));
}

std::string to_string(const Shape& shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) text += ", ";
    text += shape[axis] == kVaries ? "?" : std::to_string(shape[axis]);
  }
  return text + (shape.rank() == 1 ? ",)" : ")");
}

Shape FieldType::batched(const Shape& sample, std::int64_t rows) const {
  Shape all = sample.stacked(rows);
  if (sequence && all.rank() > 1) std::swap(all[0], all[1]);
  return all;
}

std::string to_string(const FieldType& type) {
  if (type.kind == FieldKind::bytes || type.kind == FieldKind::text) return std::string(name(type.kind));
  if (type.kind == FieldKind::bytes_list) return "a list of bytes";
  return concat(type.kind == FieldKind::sparse ? "sparse " : "", type.dtype ? name(*type.dtype) : "any dtype",
                " ", to_string(type.shape));
}

bool all_fixed(std::span<const Field> fields) {
  return std::all_of(fields.begin(), fields.end(), [](const Field& field) { return field.type.fixed(); });
}

}  // namespace stoker::proto
