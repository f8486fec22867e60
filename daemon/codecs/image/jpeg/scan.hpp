#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/jpeg/frame.hpp"
#include "daemon/codecs/image/jpeg/huffman.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::jpeg {

/// All that decoding needs to start at an MCU.
struct Checkpoint {
  std::uint32_t bit = 0;  ///< In the scan, less its stuffing and markers.
  std::array<std::int16_t, kMaxComponents> dc{};
};

/// Where one block of an MCU is decoded to.
struct Destination {
  std::int16_t* row = nullptr;  ///< A row of blocks, at block_offset. It must be zero.
  bool dc_only = false;
};

/// One of an MCU's blocks.
struct BlockCoding {
  const HuffmanTable* dc = nullptr;
  const HuffmanTable* ac = nullptr;
  std::int64_t component = 0;
  std::int64_t across = 1;  ///< The component's blocks in an MCU.
  std::int64_t x = 0;       ///< Its own place among them.
  std::int64_t y = 0;
  Destination to;
};

/// What the entropy decoder works on.
struct ScanState {
  /// Zeros after the bits, more than any MCU can read, so that the end need be checked only between MCUs.
  static constexpr std::int64_t kSlack = 4096;

  const std::uint8_t* data = nullptr;
  std::uint64_t end = 0;  ///< In bits.
  std::array<BlockCoding, 6> blocks;
  std::int64_t block_count = 0;
  Checkpoint at;
};

/// Both move on by `count` MCUs, and return false if those are damaged. Decoding puts the first of them
/// in this column of each block's row.
bool skip_mcus(ScanState& scan, std::int64_t count);
bool decode_mcus(ScanState& scan, std::int64_t column, std::int64_t count);

/// A frame's coefficients, MCU by MCU. Any call that returns false has met damage, and ends the scan.
class Scan {
 public:
  bool open(const Frame& frame);
  /// For each block of an MCU, to set where it goes.
  std::span<BlockCoding> blocks() { return {state_.blocks.data(), std::size_t(state_.block_count)}; }

  [[nodiscard]] std::int64_t mcu() const { return mcu_; }
  [[nodiscard]] const Checkpoint& checkpoint() const { return state_.at; }
  bool jump(std::int64_t mcu, const Checkpoint& checkpoint);
  /// Goes on up to `mcu`. With a column, the MCUs on the way are decoded, from that column on.
  bool advance(std::int64_t mcu, std::optional<std::int64_t> column);

 private:
  bool unstuff(std::span<const std::uint8_t> scan);
  bool restart();

  ScanState state_;
  std::int64_t mcu_ = 0;
  std::int64_t count_ = 0;
  std::int64_t interval_ = 0;
  std::vector<std::uint32_t> restarts_;  ///< The bit at which each interval but the first starts.
  Scratch bytes_;
  std::array<HuffmanTable, kMaxComponents> dc_;
  std::array<HuffmanTable, kMaxComponents> ac_;
};

}  // namespace stoker::daemon::jpeg
