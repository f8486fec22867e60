// What several files of vector loops share. Highway includes those files once for each instruction set, so
// this header has a guard that flips with the instruction set, in place of `#pragma once`.
#if defined(STOKER_VECTOR_HELPERS) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_VECTOR_HELPERS
#undef STOKER_VECTOR_HELPERS
#else
#define STOKER_VECTOR_HELPERS
#endif

#include "daemon/codecs/image/vector_targets.hpp"
// The choice of instruction sets must come before Highway.
#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<std::int32_t, 16> kI32;
inline constexpr hn::Rebind<float, decltype(kI32)> kF32;
inline constexpr hn::Rebind<std::uint8_t, decltype(kI32)> kQuarterU8;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kI32);
inline constexpr std::int64_t kVectorBytes = 4 * kLanes;

using Ints = hn::Vec<decltype(kI32)>;
using Floats = hn::Vec<decltype(kF32)>;

/// Loads four bytes into each lane, from an address that need not be aligned.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_words(Tag tag, const std::uint8_t* in) {
#if HWY_TARGET == HWY_SCALAR
  hn::TFromD<Tag> word = 0;
  std::memcpy(&word, in, sizeof(word));
  return hn::Set(tag, word);
#else
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<std::uint8_t, Tag>(), in));
#endif
}

template <class Vector>
HWY_INLINE void store_words(Vector words, std::uint8_t* out) {
#if HWY_TARGET == HWY_SCALAR
  const auto word = hn::GetLane(words);
  std::memcpy(out, &word, sizeof(word));
#else
  const hn::Repartition<std::uint8_t, hn::DFromV<Vector> > bytes;
  hn::StoreU(hn::BitCast(bytes, words), bytes, out);
#endif
}

/// Returns one of the four bytes of each lane.
template <int kByte, class Vector>
HWY_INLINE Vector byte_of(Vector words) {
  if constexpr (kByte > 0) words = hn::ShiftRight<8 * kByte>(words);
  return hn::And(words, hn::Set(hn::DFromV<Vector>(), 0xff));
}

/// Joins four bytes in each lane.
template <class Vector>
HWY_INLINE Vector join_bytes(Vector first, Vector second, Vector third, Vector fourth) {
  return hn::Or(hn::Or(first, hn::ShiftLeft<8>(second)),
                hn::Or(hn::ShiftLeft<16>(third), hn::ShiftLeft<24>(fourth)));
}

/// Clamps the values to the range of a byte, and drops their fractions.
HWY_INLINE Ints truncate_to_level(Floats values) {
  return hn::ConvertTo(kI32, hn::Min(hn::Max(values, hn::Zero(kF32)), hn::Set(kF32, 255)));
}

#if HWY_TARGET != HWY_SCALAR

inline constexpr hn::Repartition<std::uint8_t, decltype(kI32)> kU8;
inline constexpr hn::Repartition<std::int16_t, decltype(kI32)> kI16;
inline constexpr hn::Rebind<std::uint8_t, decltype(kI16)> kHalfU8;
inline constexpr hn::Full128<std::uint8_t> kBlock;
inline constexpr std::int64_t kBlocks = kLanes / 4;

using Bytes = hn::Vec<decltype(kU8)>;
using Shorts = hn::Vec<decltype(kI16)>;

/// Adds to each lane of `sum` the two products of its pair of lanes.
HWY_INLINE Ints add_products(Ints sum, Shorts values, Shorts weights) {
#if HWY_TARGET == HWY_AVX3_DL
  // Every CPU of this target has the instruction, but Highway 1.0 does not enable its intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(values.raw), "vm"(weights.raw));
  return sum;
#else
  Ints second = hn::Zero(kI32);
  const Ints first = hn::ReorderWidenMulAccumulate(kI32, values, weights, hn::Zero(kI32), second);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(first, second));
#endif
}

/// Clamps the levels to bytes. Each 128-bit block of the result joins that block of the four vectors in turn.
HWY_INLINE Bytes pack_levels(Ints a, Ints b, Ints c, Ints d) {
  const Shorts first = hn::ReorderDemote2To(kI16, a, b);
  const Shorts second = hn::ReorderDemote2To(kI16, c, d);
#if HWY_TARGET == HWY_AVX3_DL
  return Bytes{_mm512_packus_epi16(first.raw, second.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Bytes{_mm256_packus_epi16(first.raw, second.raw)};
#else
  return hn::Combine(kU8, hn::DemoteTo(kHalfU8, second), hn::DemoteTo(kHalfU8, first));
#endif
}

/// Loads each 128-bit block from its own place in a row. The blocks' offsets are `step` apart in `offsets`.
template <class Tag = decltype(kU8)>
HWY_INLINE auto load_blocks(const std::uint8_t* row, const std::int32_t* offsets, std::int64_t step) {
  constexpr std::int64_t kCount = hn::MaxLanes(Tag()) / hn::MaxLanes(kBlock);
  if constexpr (kCount == 1) {
    return hn::LoadU(kBlock, row + offsets[0]);
  } else {
    using Half = hn::Half<Tag>;
    return hn::Combine(Tag(), load_blocks<Half>(row, offsets + kCount / 2 * step, step),
                       load_blocks<Half>(row, offsets, step));
  }
}

/// Returns the shuffle that widens two of a block's pixels, from `first` on, so that each channel's two
/// values are neighbours.
HWY_INLINE Bytes pairing(std::int64_t first, std::int64_t pixel_bytes) {
  alignas(16) static constexpr std::array<std::int32_t, 4> kChannels{0, 0x10001, 0x20002, 0x30003};
  const auto pair = static_cast<std::uint32_t>(first * pixel_bytes | (first + 1) * pixel_bytes << 16U);
  const Ints zeroed = hn::Set(kI32, static_cast<std::int32_t>(pair | 0x80008000U));
  return hn::BitCast(kU8, hn::Add(hn::LoadDup128(kI32, kChannels.data()), zeroed));
}

/// Widens the bytes of two rows, so that each 32-bit lane has one byte of each. pack_levels restores their
/// order.
HWY_INLINE std::array<Shorts, 4> pair_rows(const std::uint8_t* first, const std::uint8_t* second) {
  const Bytes above = hn::LoadU(kU8, first);
  const Bytes below = hn::LoadU(kU8, second);
  const Bytes front = hn::InterleaveLower(kU8, above, below);
  const Bytes back = hn::InterleaveUpper(kU8, above, below);
  const Bytes zero = hn::Zero(kU8);
  return {hn::BitCast(kI16, hn::InterleaveLower(kU8, front, zero)),
          hn::BitCast(kI16, hn::InterleaveUpper(kU8, front, zero)),
          hn::BitCast(kI16, hn::InterleaveLower(kU8, back, zero)),
          hn::BitCast(kI16, hn::InterleaveUpper(kU8, back, zero))};
}

HWY_INLINE Shorts pair_up(Bytes pixels, Bytes order) {
  return hn::BitCast(kI16, hn::TableLookupBytesOr0(pixels, order));
}

#endif

/// Does what truncate_to_level and join_bytes do together.
HWY_INLINE Ints truncate_and_join(Floats first, Floats second, Floats third, Floats fourth) {
#if HWY_TARGET == HWY_SCALAR
  return join_bytes(truncate_to_level(first), truncate_to_level(second), truncate_to_level(third),
                    truncate_to_level(fourth));
#else
  alignas(16) static constexpr std::array<std::uint8_t, 16> kByPixel{0, 4, 8,  12, 1, 5, 9,  13,
                                                                     2, 6, 10, 14, 3, 7, 11, 15};
  const Bytes by_band = pack_levels(hn::ConvertTo(kI32, first), hn::ConvertTo(kI32, second),
                                    hn::ConvertTo(kI32, third), hn::ConvertTo(kI32, fourth));
  return hn::BitCast(kI32, hn::TableLookupBytes(by_band, hn::LoadDup128(kU8, kByPixel.data())));
#endif
}

}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
