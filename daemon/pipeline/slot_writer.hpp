#pragma once

#include <vector>

#include "common/ring/worker.hpp"

namespace stoker::daemon {

/// Lays out a batch whose size was not known at open, growing the slot as it goes.
/// The claim must be for the whole ticket.
class SlotWriter {
 public:
  void begin(const common::Claim& claim, common::Extents& extents);
  /// Makes room for a tensor of the batch, and returns its offset. Throws OutOfMemory.
  std::uint64_t add(std::uint32_t field, proto::DType dtype, const proto::Shape& shape);
  /// The address lasts until the next add.
  [[nodiscard]] std::byte* at(std::uint64_t offset) const { return base_ + offset; }
  /// Lists the parts in the slot.
  void finish();

 private:
  std::uint64_t take(std::uint64_t bytes);

  common::Extents* extents_ = nullptr;
  common::SlotId slot_ = 0;
  std::byte* base_ = nullptr;
  std::uint64_t used_ = 0;
  std::vector<proto::Part> parts_;
};

}  // namespace stoker::daemon
