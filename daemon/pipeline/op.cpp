#include "daemon/pipeline/op.hpp"

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void OpSignature::refuse(std::string_view wanted) const {
  throw proto::BadSpec(proto::concat(
      op, " takes ", wanted, ", not ", to_string(type),
      type.kind == proto::FieldKind::bytes ? ": put decode_image or another decoder before it" : ""));
}

void OpSignature::need_image() const {
  if (type.shape.rank() != 2 && type.shape.rank() != 3) refuse("an image of shape (H, W) or (H, W, C)");
}

void OpSignature::need_numbers() const {
  if (type.kind == proto::FieldKind::bytes || type.kind == proto::FieldKind::text) refuse("numbers");
}

void OpSignature::need_file() const {
  if (type.shape.rank() != 1 || type.dtype.value_or(proto::DType::uint8) != proto::DType::uint8)
    refuse("a file's bytes");
}

Size OpSignature::size() const {
  need_image();
  const std::size_t first = planar ? 1 : 0;
  return {type.shape[first], type.shape[first + 1]};
}

std::int64_t OpSignature::channels() const {
  need_image();
  return type.shape.rank() == 2 ? 1 : type.shape[planar ? 0 : 2];
}

void OpSignature::set_size(Size to) {
  need_image();
  const std::size_t first = planar ? 1 : 0;
  type.shape[first] = to.height;
  type.shape[first + 1] = to.width;
  geometry = to;
  if (to.height != proto::kVaries && to.width != proto::kVaries) type.kind = proto::FieldKind::tensor;
}

std::vector<double> numbers_in(const proto::Document& option) {
  std::vector<double> numbers;
  for (const proto::Document& item : option.list().value_or(std::vector{option})) {
    if (const auto number = item.number()) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace stoker::daemon
