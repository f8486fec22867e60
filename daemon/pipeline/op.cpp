#include "daemon/pipeline/op.hpp"

#include <array>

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

Size read_size(const proto::Arguments& arguments) {
  const std::vector<std::int64_t> sides = arguments.integers("size", 1, kMaxPixels);
  if (sides.empty() || sides.size() > 2) arguments.refuse("size", "one number, or a height and a width");
  if (sides.front() * sides.back() > kMaxPixels) {
    arguments.refuse("size", proto::concat("at most ", kMaxPixels, " pixels in all"));
  }
  return {sides.front(), sides.back()};
}

Filter read_filter(const proto::Arguments& arguments) {
  if (!arguments.flag("antialias", true)) arguments.refuse("antialias", "true, as it always is in Pillow");
  constexpr std::array<std::string_view, 3> kFilters{"nearest", "bilinear", "bicubic"};
  return static_cast<Filter>(
      arguments.choice("interpolation", kFilters, static_cast<std::size_t>(Filter::bilinear)));
}

}  // namespace stoker::daemon
