#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// One entry of a decoding table: the one or two symbols that the next few bits of a scan stand for.
///
/// The last symbol's value may reach past those bits. It equals `base` plus all of the step's bits, taken as
/// a number, modulo 2^16. In a step of one symbol, the first symbol and the last are the same.
struct alignas(8) HuffmanStep {
  /// An advance that moves past the end of any block. A step with this advance and no bits means that the
  /// table lacks the code.
  static constexpr std::uint8_t kEnd = 128;

  std::uint8_t bits = 0;
  std::uint8_t advance = kEnd;  ///< The number of positions to advance in zigzag order.
  std::uint8_t first_bits = 0;
  std::uint8_t first_advance = kEnd;
  std::int16_t first_value = 0;
  std::uint16_t base = 0;
};

/// Decodes the symbols of one Huffman code. Short codes are looked up in a table, and long ones are searched
/// for.
class HuffmanTable {
 public:
  static constexpr int kDcBits = 8;
  static constexpr int kAcBits = 10;
  /// The most value bits that a step in the table has. An 8-bit image has no value of more than 11 bits.
  static constexpr int kLargestSize = 11;
  static constexpr int kLongestStep = kAcBits - 1 + kLargestSize;

  /// Builds the table, unless it is already built for this code. Returns false if the code is invalid.
  bool build(const HuffmanCode& code, bool dc);

  /// Returns the table, which is indexed by the next kDcBits or kAcBits of the scan.
  [[nodiscard]] const HuffmanStep* steps() const { return steps_.data(); }
  /// Returns the step for the one symbol at the top of `bits`. For an invalid code, the step has no bits.
  [[nodiscard]] HuffmanStep search(std::uint64_t bits) const;

 private:
  [[nodiscard]] HuffmanStep step_for(std::uint8_t symbol, int length, unsigned code, bool positive) const;
  void find_limits();
  void fill_singles(int index_bits);
  void join_pairs();

  std::optional<HuffmanCode> code_;
  bool dc_ = false;
  /// For each length, the first 16 bits of any longer code are at least this.
  std::array<std::uint16_t, 16> limits_{};
  /// For each length, a code plus this is its symbol's index, modulo 2^32.
  std::array<unsigned, 16> symbol_offsets_{};
  std::array<HuffmanStep, 1U << kAcBits> steps_;
};

}  // namespace stoker::daemon::jpeg
