#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"

namespace stoker::daemon::jpeg {

/// One image's checkpoints, evenly spaced through its MCUs. The first MCU needs none.
class SeekIndex {
 public:
  /// Of the layout of data(), and of the rule that spaces the checkpoints.
  static constexpr std::uint64_t kVersion = 1;

  /// Makes room for as many as the frame's size pays for. A small one gets none.
  void plan(const Frame& frame) {
    const std::int64_t mcus = frame.columns() * frame.rows();
    const std::int64_t bytes = std::ssize(frame.scan);
    const std::int64_t affordable = bytes < kSmallestScan ? 0 : bytes * kPercent / 100 / kBytes;
    spacing_ = std::max(divide_up(mcus, affordable + 1), kClosest);
    bytes_.resize((mcus - 1) / spacing_ * kBytes + Store::kSealBytes);
  }

  /// In MCUs.
  [[nodiscard]] std::int64_t spacing() const { return spacing_; }
  /// Of the MCU number * spacing().
  [[nodiscard]] Checkpoint get(std::int64_t number) const {
    Checkpoint checkpoint;
    std::memcpy(static_cast<void*>(&checkpoint), &bytes_[(number - 1) * kBytes], kBytes);
    return checkpoint;
  }
  void set(std::int64_t number, const Checkpoint& checkpoint) {
    std::memcpy(&bytes_[(number - 1) * kBytes], &checkpoint, kBytes);
  }
  /// As a store's row.
  std::uint8_t* data() { return bytes_.data(); }
  [[nodiscard]] std::int64_t size() const { return std::ssize(bytes_) - Store::kSealBytes; }

 private:
  static constexpr std::int64_t kBytes = sizeof(Checkpoint::bit) + sizeof(Checkpoint::dc);
  static constexpr std::int64_t kPercent = 3;
  /// With what a store adds to each entry, the index of a smaller one would pass 4% of its size.
  static constexpr std::int64_t kSmallestScan = 16 << 10;
  static constexpr std::int64_t kClosest = 4;

  std::int64_t spacing_ = 0;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stoker::daemon::jpeg
