#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/jpeg/frame.hpp"
#include "daemon/codecs/image/jpeg/huffman.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::jpeg {

/// The state that the decoder needs to start at an MCU.
struct Checkpoint {
  std::uint32_t bit = 0;  ///< The position in the scan, not counting its stuffing bytes and markers.
  std::array<std::int16_t, kMaxComponents> dc{};
};

/// Where one block of an MCU is decoded to.
struct Destination {
  std::int16_t* row = nullptr;  ///< A row of blocks, which block_offset() indexes. It must start as zeros.
  bool dc_only = false;
};

/// Describes how one of an MCU's blocks is coded, and where it goes.
struct BlockCoding {
  const HuffmanTable* dc = nullptr;
  const HuffmanTable* ac = nullptr;
  std::int64_t component = 0;
  std::int64_t across = 1;  ///< The width of an MCU, in blocks of this component.
  std::int64_t x = 0;       ///< This block's position in the MCU.
  std::int64_t y = 0;
  Destination to;
};

/// The state of the entropy decoder.
struct ScanState {
  /// The number of zero bytes after the data. It is more than any MCU can read, so the end needs checking
  /// only between MCUs.
  static constexpr std::int64_t kSlack = 4096;

  const std::uint8_t* data = nullptr;
  std::uint64_t end = 0;  ///< The length of the data in bits.
  std::array<BlockCoding, 6> blocks;
  std::int64_t block_count = 0;
  Checkpoint at;
};

/// Both advance by `count` MCUs, and return false if those are damaged. decode_mcus() puts the first MCU in
/// `column` of each block's row.
bool skip_mcus(ScanState& scan, std::int64_t count);
bool decode_mcus(ScanState& scan, std::int64_t column, std::int64_t count);

/// Reads a frame's coefficients, MCU by MCU. A call that returns false has found damage, and the scan cannot
/// be used after it.
class Scan {
 public:
  bool open(const Frame& frame);
  /// Returns the blocks of an MCU, so that the caller can set their destinations.
  std::span<BlockCoding> blocks() { return {state_.blocks.data(), std::size_t(state_.block_count)}; }

  [[nodiscard]] std::int64_t mcu() const { return mcu_; }
  [[nodiscard]] const Checkpoint& checkpoint() const { return state_.at; }
  bool jump(std::int64_t mcu, const Checkpoint& checkpoint);
  /// Reads the scan up to `mcu`. If `column` is given, the MCUs on the way are decoded into that column and
  /// the following ones. Otherwise they are skipped.
  bool advance(std::int64_t mcu, std::optional<std::int64_t> column);

 private:
  bool unstuff(std::span<const std::uint8_t> scan);
  bool restart();

  ScanState state_;
  std::int64_t mcu_ = 0;
  std::int64_t count_ = 0;
  std::int64_t interval_ = 0;
  std::vector<std::uint32_t> restarts_;  ///< The bit at which each restart interval after the first starts.
  Scratch bytes_;
  std::array<HuffmanTable, kMaxComponents> dc_;
  std::array<HuffmanTable, kMaxComponents> ac_;
};

}  // namespace stoker::daemon::jpeg
