#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::jpeg {

/// The number of samples along a side of a block.
inline constexpr std::int64_t kSide = 8;
inline constexpr std::int64_t kMaxComponents = 3;
/// The most blocks that an MCU has. An MCU, or minimum coded unit, is the group of blocks that cover the same
/// pixels in all components.
inline constexpr std::int64_t kMaxBlocks = 6;

/// A Huffman code as a file defines it.
struct HuffmanCode {
  std::array<std::uint8_t, 16> counts{};  ///< The number of codes of each length, from 1 up.
  std::array<std::uint8_t, 256> symbols{};

  bool operator==(const HuffmanCode&) const = default;
};

struct Component {
  std::int64_t across = 1;  ///< The size of an MCU, in blocks of this component.
  std::int64_t down = 1;
  std::array<std::uint16_t, kSide * kSide> quantisers{};  ///< The quantisation table, row by row.
  HuffmanCode dc;
  HuffmanCode ac;
};

/// A baseline JPEG of the kind that Stoker's decoder takes: 8 bits, one sequential Huffman scan, and grey or
/// YCbCr with chroma at 4:4:4, 4:2:2 or 4:2:0.
struct Frame {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t count = 0;  ///< The number of components, which is 1 or 3.
  std::array<Component, kMaxComponents> components;
  std::int64_t restart_interval = 0;  ///< The number of MCUs between restart markers, or 0 if there are none.
  std::span<const std::uint8_t> file;
  std::span<const std::uint8_t> scan;  ///< The bytes from the start of the scan to the end of the file.

  [[nodiscard]] std::int64_t mcu_width() const { return kSide * components[0].across; }
  [[nodiscard]] std::int64_t mcu_height() const { return kSide * components[0].down; }
  /// Returns the number of blocks that the first component has in an MCU. Each other component has one.
  [[nodiscard]] std::int64_t luma_blocks() const { return components[0].across * components[0].down; }
  /// Returns the number of blocks in an MCU. Those of the first component come first, row by row.
  [[nodiscard]] std::int64_t mcu_blocks() const { return luma_blocks() + count - 1; }
  /// Returns the component of one of those blocks.
  [[nodiscard]] std::int64_t component_of(std::int64_t block) const {
    return std::max<std::int64_t>(block + 1 - luma_blocks(), 0);
  }
  [[nodiscard]] std::int64_t columns() const { return divide_up(width, mcu_width()); }
  [[nodiscard]] std::int64_t rows() const { return divide_up(height, mcu_height()); }
};

/// A decoded block has its coefficients row by row, and then a spare row for the writes that belong to none.
inline constexpr std::int64_t kBlockValues = (kSide + 1) * kSide;

}  // namespace stoker::daemon::jpeg
