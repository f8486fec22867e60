#include "daemon/pipeline/slot_writer.hpp"

#include <algorithm>

namespace stoker::daemon {

void SlotWriter::begin(const common::Claim& claim, common::Extents& extents) {
  extents_ = &extents;
  slot_ = claim.slot;
  base_ = extents.of(slot_).data.get();
  used_ = proto::data_offset(claim.ticket);
  parts_.clear();
}

void SlotWriter::join(const common::Claim& claim, common::Extents& extents) {
  begin(claim, extents);
  const proto::Manifest manifest = extents.ring().slot(slot_).manifest;
  const auto* listed = reinterpret_cast<const proto::Part*>(at(manifest.offset));
  parts_.assign(listed, listed + manifest.count);
}

std::uint64_t SlotWriter::add(std::uint32_t field, proto::DType dtype, const proto::Shape& shape) {
  parts_.push_back({take(shape.bytes(dtype)), field, dtype, shape});
  return parts_.back().offset;
}

void SlotWriter::finish() {
  const auto bytes = std::as_bytes(std::span(parts_));
  const std::uint64_t offset = take(bytes.size());
  std::copy(bytes.begin(), bytes.end(), at(offset));
  extents_->ring().slot(slot_).manifest = {offset, parts_.size()};
}

std::uint64_t SlotWriter::take(std::uint64_t bytes) {
  const std::uint64_t offset = used_;
  // The cap keeps the sum from wrapping around. A size that reaches it is refused as too large anyway.
  used_ += proto::round_up(std::min(bytes, std::uint64_t{1} << 60U), proto::kAlignment);
  base_ = extents_->at_least(slot_, used_, offset).data.get();
  return offset;
}

}  // namespace stoker::daemon
