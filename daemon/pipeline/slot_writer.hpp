#pragma once

#include <vector>

#include "common/ring/worker.hpp"

namespace stoker::daemon {

/// Lays out a batch whose size was not known when the queue opened, and grows the slot as it goes. No other
/// worker may be using the slot meanwhile.
class SlotWriter {
 public:
  /// Starts a new layout, with no parts.
  void begin(const common::Claim& claim, common::Extents& extents);
  /// Reads the layout that another worker has finished, in order to write rows into its parts. Neither `add`
  /// nor `finish` may follow.
  void join(const common::Claim& claim, common::Extents& extents);
  [[nodiscard]] const std::vector<proto::Part>& parts() const { return parts_; }
  /// Makes room for a tensor of the batch, and returns its offset. Throws OutOfMemory.
  std::uint64_t add(std::uint32_t field, proto::DType dtype, const proto::Shape& shape);
  /// Returns the address of an offset, which is valid until the next call to `add`.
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
