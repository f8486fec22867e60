#pragma once

// The Huffman decoder's inner loops. Each step of a scan has to wait for the one before it, which leaves most
// of a core idle. So they work on several *stretches* of the scan at once.

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "daemon/codecs/image/jpeg/state_machine.hpp"

namespace stoker::daemon::jpeg {

/// The number of stretches that keep a core busy.
inline constexpr std::int64_t kInterleaved = 4;
/// The number of bytes after the end of a scan that the loops may read.
inline constexpr std::int64_t kScanSlack = 32;

/// Returns a word that starts with at least 57 bits of the scan, from that position on.
inline std::uint64_t word_at(const std::uint8_t* scan, std::uint64_t bit) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, scan + bit / 8, sizeof(word));
  return __builtin_bswap64(word) << (bit % 8);
}

/// A part of a scan, and how far it has been read. Reading stops once `bit` or `out` has reached its end.
template <class Output>
struct Stretch {
  std::uint64_t bit = 0;
  std::uint64_t bit_end = 0;  ///< It may be at most one past the scan's last bit.
  Output* out = nullptr;
  Output* out_end = nullptr;
  std::size_t state = 0;
  /// The value of `out` at the latest damage, or null. Reading goes on from there with the next block.
  Output* damage = nullptr;

  [[nodiscard]] bool has_ended() const { return bit >= bit_end || out >= out_end; }
};

/// The number of positions that find_block_ends may write past `out_end`.
inline constexpr std::int64_t kSpareEnds = 4;

/// Finds where the blocks end, and writes those positions.
void find_block_ends(const StateMachine& machine, const std::uint8_t* scan,
                     std::span<Stretch<std::uint32_t>> stretches);

/// Decodes blocks of kBlockValues, which must start as zeros. A DC coefficient comes as its difference from
/// the one before. It may overwrite that value, and the spare row, of the block at `out_end`. A
/// single stretch stops exactly at the end of its last block.
void decode_blocks(const StateMachine& machine, const std::uint8_t* scan,
                   std::span<Stretch<std::int16_t>> stretches);

}  // namespace stoker::daemon::jpeg
