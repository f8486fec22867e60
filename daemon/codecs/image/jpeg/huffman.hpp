#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// What the next few bits of a scan stand for: one symbol, or two.
///
/// The last symbol's value may reach past those bits. It is `base` plus all of the step's bits, taken as
/// a number, modulo 2^16. With one symbol, the first and the last are the same.
struct alignas(8) Step {
  /// Moves past the end of any block. A step that is only this and has no bits is a miss.
  static constexpr std::uint8_t kEnd = 128;

  std::uint8_t bits = 0;
  std::uint8_t advance = kEnd;  ///< In zigzag order.
  std::uint8_t first_bits = 0;
  std::uint8_t first_advance = kEnd;
  std::int16_t first_value = 0;
  std::uint16_t base = 0;
};

/// Decodes one Huffman code: by a table where the codes are short, and by a search where they are not.
class HuffmanTable {
 public:
  static constexpr int kDcBits = 8;
  static constexpr int kAcBits = 10;
  /// In the table. An 8-bit image has no value of more than 11 bits.
  static constexpr int kLargestSize = 11;
  static constexpr int kLongestStep = kAcBits - 1 + kLargestSize;

  /// Returns false for a code that no file may have. With the code that it has already, it does nothing.
  bool build(const Code& code, bool dc);

  /// Indexed by the next kDcBits or kAcBits of the scan.
  [[nodiscard]] const Step* steps() const { return steps_.data(); }
  /// The one symbol at the top of `bits`. If that is no code, it gives a step of no bits.
  [[nodiscard]] Step search(std::uint64_t bits) const;

 private:
  [[nodiscard]] Step step_for(std::uint8_t symbol, int length, unsigned code, bool positive) const;
  void fill_singles(int index_bits);
  void join_pairs();

  std::optional<Code> code_;
  bool dc_ = false;
  std::array<Step, 1U << kAcBits> steps_;
};

}  // namespace stoker::daemon::jpeg
