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
  /// The most that the first symbol of two may advance.
  static constexpr std::uint8_t kLargestFirstAdvance = 4;
  /// What a symbol that ends its block adds to the advance. No other step reaches this far.
  static constexpr std::uint8_t kEnd = 88;
  /// The advance of an entry with no bits, which means that the table lacks the code.
  static constexpr std::uint8_t kMissing = 160;
  /// The advance of an entry that only takes the leading ones of a long code, which the next step completes.
  static constexpr std::uint8_t kLong = 225;

  std::uint8_t bits = 0;
  std::uint8_t advance = kMissing;  ///< The number of positions to advance in zigzag order.
  std::uint8_t first_advance = kMissing;
  std::uint8_t other_bits = 0;  ///< The rest of a 64-bit word after `bits`, modulo 64.
  std::int16_t first_value = 0;
  std::uint16_t base = 0;

  /// Returns the last symbol's value, given a word that starts with the step's bits.
  [[nodiscard]] std::int16_t last_value(std::uint64_t word) const {
    return static_cast<std::int16_t>(base + (word >> other_bits));
  }
};

/// Returns how many value bits follow the symbol's code.
constexpr int size_of(std::uint8_t symbol) { return symbol & 15; }

constexpr std::uint8_t advance_of(std::uint8_t symbol, bool dc) {
  constexpr std::uint8_t kSixteenZeros = 0xf0;
  return !dc && size_of(symbol) == 0 && symbol != kSixteenZeros ? HuffmanStep::kEnd : (symbol >> 4) + 1;
}

/// Decodes the symbols of one Huffman code. Short codes are looked up in a table, and long ones are searched
/// for.
class HuffmanTable {
 public:
  static constexpr int kIndexBits = 10;
  static constexpr int kLongPrefix = 7;
  using Steps = std::array<HuffmanStep, 1U << kIndexBits>;
  /// The most value bits that a step in the table has. An 8-bit image has no value of more than 11 bits.
  static constexpr int kLargestSize = 11;
  static constexpr int kLongestStep = kIndexBits - 1 + kLargestSize;

  /// Builds the table, unless it is already built for this code. Returns false if the code is invalid.
  bool build(const HuffmanCode& code, bool dc);

  /// These two are indexed by the next kIndexBits of the scan. The second is only for AC codes, and has two
  /// symbols in a step wherever they fit. It must not be used where the first of them could fill the block.
  [[nodiscard]] const Steps& singles() const { return singles_; }
  [[nodiscard]] const Steps& pairs() const { return pairs_; }
  /// This AC table is for the rest of a code that starts with kLongPrefix ones.
  [[nodiscard]] const Steps& long_codes() const { return long_codes_; }
  /// Returns the step for the one symbol at the top of `bits`. For an invalid code, the step has no bits.
  [[nodiscard]] HuffmanStep search(std::uint64_t bits) const;

 private:
  [[nodiscard]] HuffmanStep step_for(std::uint8_t symbol, int length, unsigned code, bool positive) const;
  void find_limits();
  /// Fills the table for what follows `prefix` ones. Returns whether it has every code that starts so.
  bool fill(Steps& steps, int prefix) const;
  void add_long_codes();
  void join_pairs();

  std::optional<HuffmanCode> code_;
  bool dc_ = false;
  /// For each length, the first 16 bits of any longer code are at least this.
  std::array<std::uint16_t, 16> limits_{};
  /// For each length, a code plus this is its symbol's index, modulo 2^32.
  std::array<unsigned, 16> symbol_offsets_{};
  Steps singles_;
  Steps pairs_;
  Steps long_codes_;
};

}  // namespace stoker::daemon::jpeg
