#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"

namespace stoker::daemon::jpeg {

/// One image's checkpoints, at evenly spaced MCUs. They let the decoder jump to a crop. The first MCU needs
/// none.
class SeekIndex {
 public:
  /// Raise this when the layout of data() or the rule that spaces the checkpoints changes.
  static constexpr std::uint64_t kVersion = 1;

  /// Makes room for as many checkpoints as fit in kPercent of the scan's size. A small scan gets none.
  void plan(const Frame& frame) {
    const std::int64_t mcus = frame.columns() * frame.rows();
    const std::int64_t bytes = std::ssize(frame.scan);
    const std::int64_t affordable = bytes < kSmallestScan ? 0 : bytes * kPercent / 100 / kBytes;
    spacing_ = std::max(divide_up(mcus, affordable + 1), kClosest);
    bytes_.resize((mcus - 1) / spacing_ * kBytes + Store::kChecksumBytes);
  }

  /// Returns the number of MCUs between two checkpoints.
  [[nodiscard]] std::int64_t spacing() const { return spacing_; }
  /// Returns the checkpoint of the MCU at `number * spacing()`.
  [[nodiscard]] Checkpoint get(std::int64_t number) const {
    Checkpoint checkpoint;
    std::memcpy(static_cast<void*>(&checkpoint), &bytes_[(number - 1) * kBytes], kBytes);
    return checkpoint;
  }
  void set(std::int64_t number, const Checkpoint& checkpoint) {
    std::memcpy(&bytes_[(number - 1) * kBytes], &checkpoint, kBytes);
  }
  /// Returns the index as one row of a Store.
  std::uint8_t* data() { return bytes_.data(); }
  [[nodiscard]] std::int64_t size() const { return std::ssize(bytes_) - Store::kChecksumBytes; }

 private:
  static constexpr std::int64_t kBytes = sizeof(Checkpoint::bit) + sizeof(Checkpoint::dc);
  static constexpr std::int64_t kPercent = 3;
  /// For a smaller scan, the index and the store's overhead would exceed 4% of its size.
  static constexpr std::int64_t kSmallestScan = 16 << 10;
  static constexpr std::int64_t kClosest = 4;

  std::int64_t spacing_ = 0;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stoker::daemon::jpeg
