// The Huffman decoder's inner loops. They use no vectors, but are compiled for each target to use the shift
// instructions that come with AVX2.

#include <bit>
#include <cstring>

#include "daemon/codecs/image/jpeg/scan.hpp"
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/codecs/image/jpeg/entropy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::jpeg::HWY_NAMESPACE {
namespace {

constexpr std::size_t kLast = kSide * kSide - 1;

/// Maps each position in zigzag order to its offset in a block. Positions past the block map to the spare
/// ninth row.
constexpr std::array<std::uint8_t, 256> kZigzagOffsets = [] {
  std::array<std::uint8_t, 256> offsets{};
  offsets.fill(kSide * kPairRow);
  std::size_t next = 0;
  for (std::int64_t diagonal = 0; diagonal < 2 * kSide - 1; ++diagonal) {
    for (std::int64_t i = 0; i <= diagonal; ++i) {
      const std::int64_t row = diagonal % 2 == 1 ? i : diagonal - i;
      const std::int64_t column = diagonal - row;
      if (row < kSide && column < kSide) offsets[next++] = static_cast<std::uint8_t>(row * kPairRow + column);
    }
  }
  return offsets;
}();

/// Holds the next bits of a scan at the top of a word. There are at least 56 after a refill.
class BitReader {
 public:
  HWY_INLINE BitReader(const std::uint8_t* data, std::uint64_t bit) : next_(data + bit / 8) {
    refill();
    drop(bit % 8);
  }

  HWY_INLINE void refill() {
    static_assert(std::endian::native == std::endian::little);
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    word_ |= __builtin_bswap64(word) >> count_;
    next_ += (count_ ^ 63U) >> 3U;
    count_ |= 56U;
  }
  HWY_INLINE void drop(std::uint64_t count) {
    word_ <<= count;
    count_ -= count;
  }
  /// Returns the next `count` bits. The result is undefined if `count` is 0.
  [[nodiscard]] HWY_INLINE std::uint64_t peek(std::uint64_t count) const { return word_ >> (-count & 63U); }
  [[nodiscard]] HWY_INLINE std::uint64_t word() const { return word_; }
  [[nodiscard]] HWY_INLINE std::uint64_t position(const std::uint8_t* data) const {
    return 8 * (next_ - data) - count_;
  }

 private:
  const std::uint8_t* next_;
  std::uint64_t word_ = 0;
  std::uint64_t count_ = 0;
};

HWY_INLINE std::int16_t last_value(const HuffmanStep& step, const BitReader& bits) {
  return static_cast<std::int16_t>(step.base + bits.peek(step.bits));
}

/// Reads a DC coefficient, and returns false at an invalid code. `bits` must hold at least kDcBits, and holds
/// at least kAcBits afterwards.
HWY_INLINE bool read_dc(BitReader& bits, const HuffmanTable& table, std::int16_t& dc) {
  const HuffmanStep* step = table.steps() + bits.peek(HuffmanTable::kDcBits);
  bits.refill();
  HuffmanStep found;
  if (HWY_UNLIKELY(step->bits == 0)) {
    found = table.search(bits.word());
    if (found.bits == 0) return false;
    step = &found;
  }
  dc = static_cast<std::int16_t>(dc + last_value(*step, bits));
  bits.drop(step->bits);
  return true;
}

/// Applies a step at the position `zigzag`, without consuming its bits. Returns whether the block continues.
template <bool kKeep>
HWY_INLINE bool take(const HuffmanStep& step, const BitReader& bits, std::size_t& zigzag,
                     std::int16_t* block) {
  if constexpr (kKeep) block[kZigzagOffsets[zigzag + step.first_advance]] = step.first_value;
  zigzag += step.advance;
  if constexpr (kKeep) block[kZigzagOffsets[zigzag]] = last_value(step, bits);
  return zigzag < kLast;
}

/// Reads a block's AC coefficients. Returns false at a code that is invalid or leads out of the block. `bits`
/// must hold at least kAcBits, and does so again afterwards.
template <bool kKeep>
HWY_INLINE bool read_ac(BitReader& bits, const HuffmanTable& table, std::int16_t* block) {
  const HuffmanStep* const steps = table.steps();
  std::size_t zigzag = 0;
  const HuffmanStep* step = nullptr;
  HuffmanStep found;
  for (;;) {
    // A refill is enough for two steps and the next index. So it can come after the table look-up, which
    // keeps it off the chain of dependent instructions.
    static_assert(2 * HuffmanTable::kLongestStep + HuffmanTable::kAcBits <= 56);
    for (;;) {
      step = steps + bits.peek(HuffmanTable::kAcBits);
      bits.refill();
      if (!take<kKeep>(*step, bits, zigzag, block)) break;
      bits.drop(step->bits);
      step = steps + bits.peek(HuffmanTable::kAcBits);
      if (!take<kKeep>(*step, bits, zigzag, block)) break;
      bits.drop(step->bits);
    }
    if (HWY_LIKELY(step->bits != 0)) break;
    zigzag -= HuffmanStep::kEnd;
    bits.refill();
    found = table.search(bits.word());
    if (found.bits == 0) return false;
    step = &found;
    if (!take<kKeep>(found, bits, zigzag, block)) break;
    bits.drop(found.bits);
  }
  // Where a step's first symbol fills the block, the bits of its second belong to the next block.
  const std::size_t first = zigzag - step->advance + step->first_advance;
  const std::size_t reached = first >= kLast ? first : zigzag;
  bits.drop(first >= kLast ? step->first_bits : step->bits);
  return reached - (kLast + 1) >= HuffmanStep::kEnd - (kLast + 1);
}

template <bool kKeep>
HWY_INLINE bool read_mcus(ScanState& scan, std::int64_t column, std::int64_t count) {
  BitReader bits(scan.data, scan.at.bit);
  const BlockCoding* const end = scan.blocks.data() + scan.block_count;
  for (const std::int64_t stop = column + count; column < stop; ++column) {
    for (const BlockCoding* coding = scan.blocks.data(); coding != end; ++coding) {
      std::int16_t& dc = scan.at.dc[coding->component];
      if (!read_dc(bits, *coding->dc, dc)) return false;
      if constexpr (kKeep) {
        std::int16_t* block = coding->to.row + block_offset(column * coding->across + coding->x);
        block[0] = dc;
        if (HWY_LIKELY(!coding->to.dc_only)) {
          if (!read_ac<true>(bits, *coding->ac, block)) return false;
          continue;
        }
      }
      if (!read_ac<false>(bits, *coding->ac, nullptr)) return false;
    }
    if (bits.position(scan.data) > scan.end) return false;
  }
  scan.at.bit = static_cast<std::uint32_t>(bits.position(scan.data));
  return true;
}

bool skip(ScanState& scan, std::int64_t count) { return read_mcus<false>(scan, 0, count); }

bool decode(ScanState& scan, std::int64_t column, std::int64_t count) {
  return read_mcus<true>(scan, column, count);
}

}  // namespace
}  // namespace stoker::daemon::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::jpeg {

HWY_EXPORT(skip);
HWY_EXPORT(decode);

bool skip_mcus(ScanState& scan, std::int64_t count) { return HWY_DYNAMIC_DISPATCH(skip)(scan, count); }

bool decode_mcus(ScanState& scan, std::int64_t column, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(decode)(scan, column, count);
}

}  // namespace stoker::daemon::jpeg
#endif
