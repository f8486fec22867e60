#include "daemon/pipeline/op.hpp"

#include "common/errors.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::size_t frame_rank(const OpSignature& signature) {
  return signature.type.shape.rank() - (signature.frame_axis ? 1 : 0);
}

std::size_t height_axis(const OpSignature& signature) {
  return (signature.frame_axis ? 1 : 0) + (signature.layout == ImageLayout::hwc ? 0 : 1);
}

}  // namespace

void OpSignature::refuse(std::string_view wanted) const {
  throw proto::BadSpec(proto::concat(
      op, " takes ", wanted, ", not ", to_string(type),
      type.kind == proto::FieldKind::bytes ? ": put decode_image or another decoder before it" : ""));
}

void OpSignature::need_image() const {
  if (frame_rank(*this) == 2 || frame_rank(*this) == 3) return;
  refuse(frame_axis ? "frames of shape (T, H, W) or (T, H, W, C)" : "an image of shape (H, W) or (H, W, C)");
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
  const std::size_t first = height_axis(*this);
  return {type.shape[first], type.shape[first + 1]};
}

std::optional<std::int64_t> OpSignature::frames() const {
  return frame_axis ? std::optional(type.shape[layout == ImageLayout::cthw ? 1 : 0]) : std::nullopt;
}

std::int64_t OpSignature::channels() const {
  need_image();
  if (layout == ImageLayout::cthw) return type.shape[0];
  if (frame_rank(*this) == 2) return 1;
  return type.shape[layout == ImageLayout::chw ? height_axis(*this) - 1 : height_axis(*this) + 2];
}

void OpSignature::set_size(Size to) {
  need_image();
  const std::size_t first = height_axis(*this);
  type.shape[first] = to.height;
  type.shape[first + 1] = to.width;
  geometry = to;
  if (to.height != proto::kVaries && to.width != proto::kVaries) type.kind = proto::FieldKind::tensor;
}

void OpSignature::set_ragged() {
  set_size({proto::kVaries, proto::kVaries});
  type.kind = proto::FieldKind::ragged;
}

std::span<const std::uint8_t> file_bytes(SampleBuilder& sample, std::string_view op) {
  if (sample.dtype() != proto::DType::uint8)
    throw common::BadSample(
        proto::concat(op, " takes a file's bytes, not ", name(sample.dtype()), " values"));
  const common::TensorView file = sample.value();
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(file.data), file.shape.elements());
  if (bytes.size() >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b) {
    throw common::BadSample(proto::concat(
        "the file is compressed with gzip, which ", op, " does not inflate: ",
        "name a tar member without its \".gz\" in fields, or else put ops.python(gzip.decompress) first"));
  }
  return bytes;
}

Op suggesting_read_file(Op decoder, bool is_text) {
  if (!is_text) return decoder;
  return [decoder = std::move(decoder)](SampleBuilder& sample, common::Draws& draws) {
    try {
      decoder(sample, draws);
    } catch (const common::BadSample& error) {
      throw common::BadSample(proto::concat(error.what(), ". If the field is a path, put read_file first"));
    }
  };
}

std::vector<double> numbers_in(const proto::Document& option) {
  std::vector<double> numbers;
  for (const proto::Document& item : option.list().value_or(std::vector{option})) {
    if (const auto number = item.number()) numbers.push_back(*number);
  }
  return numbers;
}

std::vector<std::string> names_in(const proto::Document& option) {
  std::vector<std::string> names;
  for (const proto::Document& item : option.list().value_or(std::vector{option})) {
    if (auto name = item.text()) names.push_back(*std::move(name));
  }
  return names;
}

}  // namespace stoker::daemon
