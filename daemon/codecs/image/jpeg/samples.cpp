#include "daemon/codecs/image/jpeg/samples.hpp"

#include <bit>

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/codecs/image/jpeg/samples.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::jpeg::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

const Kernels* table() { return nullptr; }

#else

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::int16_t, 32> kI16;
constexpr hn::RebindToUnsigned<decltype(kI16)> kU16;
constexpr hn::Repartition<std::int32_t, decltype(kI16)> kI32;
constexpr hn::Repartition<std::int64_t, decltype(kI16)> kI64;
constexpr std::int64_t kLanes = hn::MaxLanes(kI16);

using Shorts = hn::Vec<decltype(kI16)>;
using Ints = hn::Vec<decltype(kI32)>;
/// Each 128 bits of these vectors hold the rows of one block. Initialise arrays of vectors with {}: the
/// default constructor of std::array is not compiled for the target, so GCC refuses it on NEON.
using Rows = std::array<Shorts, kSide>;

/// For each pair of lanes, returns the first times `a` plus the second times `b`.
HWY_INLINE Ints weigh(Shorts pairs, int a, int b) {
  const auto both =
      static_cast<std::int32_t>(static_cast<std::uint16_t>(a) | static_cast<unsigned>(b) << 16U);
  Ints second = hn::Zero(kI32);
  const Ints first = hn::ReorderWidenMulAccumulate(kI32, pairs, hn::BitCast(kI16, hn::Set(kI32, both)),
                                                   hn::Zero(kI32), second);
  return hn::RearrangeToOddPlusEven(first, second);
}

template <bool kUpper, class Tag>
HWY_INLINE Shorts zip(Tag tag, Shorts a, Shorts b) {
  const auto first = hn::BitCast(tag, a);
  const auto second = hn::BitCast(tag, b);
  return hn::BitCast(
      kI16, kUpper ? hn::InterleaveUpper(tag, first, second) : hn::InterleaveLower(tag, first, second));
}

/// Applies the Loeffler-Ligtenberg-Moschytz inverse DCT to half of the columns, with 13-bit constants.
template <bool kUpper, int kShift>
HWY_INLINE std::array<Ints, kSide> transform_half(const Rows& in) {
  const auto pair = [](Shorts a, Shorts b) HWY_ATTR { return zip<kUpper>(kI16, a, b); };
  const Ints half = hn::Set(kI32, 1 << (kShift - 1));
  const Ints sum = hn::Add(weigh(pair(in[0], in[4]), 8192, 8192), half);
  const Ints difference = hn::Add(weigh(pair(in[0], in[4]), 8192, -8192), half);
  const Ints outer = weigh(pair(in[2], in[6]), 10703, 4433);
  const Ints inner = weigh(pair(in[2], in[6]), 4433, -10704);
  const std::array even{hn::Add(sum, outer), hn::Add(difference, inner), hn::Sub(difference, inner),
                        hn::Sub(sum, outer)};

  const Shorts sums = pair(hn::Add(in[3], in[7]), hn::Add(in[1], in[5]));
  const Ints shared_a = weigh(sums, -6436, 9633);
  const Ints shared_b = weigh(sums, 9633, 6437);
  const Shorts ends = pair(in[7], in[1]);
  const Shorts middles = pair(in[5], in[3]);
  const std::array odd{
      hn::Add(weigh(ends, -7373, 4926), shared_b), hn::Add(weigh(middles, -20995, 4177), shared_a),
      hn::Add(weigh(middles, -4176, -20995), shared_b), hn::Add(weigh(ends, -4927, -7373), shared_a)};

  std::array<Ints, kSide> out{};
  for (std::size_t i = 0; i < even.size(); ++i) {
    out[i] = hn::ShiftRight<kShift>(hn::Add(even[i], odd[i]));
    out[kSide - 1 - i] = hn::ShiftRight<kShift>(hn::Sub(even[i], odd[i]));
  }
  return out;
}

/// Transforms the columns, and returns them transposed.
template <int kShift>
HWY_INLINE Rows transform(const Rows& in) {
  const auto lower = transform_half<false, kShift>(in);
  const auto upper = transform_half<true, kShift>(in);
  Rows a{};
  Rows b{};
  for (std::size_t i = 0; i < kSide; ++i) a[i] = hn::ReorderDemote2To(kI16, lower[i], upper[i]);
  for (std::size_t i = 0; i < kSide / 2; ++i) {
    b[i] = zip<false>(kI16, a[2 * i], a[2 * i + 1]);
    b[i + kSide / 2] = zip<true>(kI16, a[2 * i], a[2 * i + 1]);
  }
  for (std::size_t i = 0; i < kSide / 2; ++i) {
    a[i / 2 * 4 + i % 2] = zip<false>(kI32, b[2 * i], b[2 * i + 1]);
    a[i / 2 * 4 + i % 2 + 2] = zip<true>(kI32, b[2 * i], b[2 * i + 1]);
  }
  for (std::size_t i = 0; i < kSide; i += 2) {
    b[i] = zip<false>(kI64, a[i], a[i + 1]);
    b[i + 1] = zip<true>(kI64, a[i], a[i + 1]);
  }
  return b;
}

HWY_INLINE Shorts clamp(Shorts x, std::int16_t low, std::int16_t high) {
  return hn::Min(hn::Max(x, hn::Set(kI16, low)), hn::Set(kI16, high));
}

/// Loads a row of as many blocks as a vector holds.
template <class Tag = decltype(kI16)>
HWY_INLINE auto load_row(const std::int16_t* const* blocks, std::int64_t row) {
  constexpr std::int64_t kBlocks = hn::MaxLanes(Tag()) / kSide;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(Tag(), blocks[0] + row * kSide);
  } else {
    return hn::Combine(Tag(), load_row<hn::Half<Tag> >(blocks + kBlocks / 2, row),
                       load_row<hn::Half<Tag> >(blocks, row));
  }
}

bool inverse_dct(const std::int16_t* blocks, const std::int32_t* offsets, std::int64_t count,
                 const Component& component, std::int16_t* out, std::int64_t stride) {
  const auto* quantisers = reinterpret_cast<const std::int16_t*>(component.quantisers.data());
  // Past this, the code paths of libjpeg-turbo wrap or saturate, each in its own way.
  constexpr std::int16_t kLargest = 511;
  Shorts magnitudes = hn::Zero(kI16);
  for (std::int64_t block = 0; block < count; block += kLanes / kSide, out += kLanes) {
    std::array<const std::int16_t*, kLanes / kSide> in{};
    for (std::size_t i = 0; i < in.size(); ++i) in[i] = blocks + offsets[block + i];
    Rows rows{};
    for (std::int64_t y = 0; y < kSide; ++y)
      rows[y] = hn::Mul(load_row(in.data(), y), hn::LoadDup128(kI16, quantisers + y * kSide));
    rows = transform<18>(transform<11>(rows));
    for (const Shorts& row : rows) magnitudes = hn::Or(magnitudes, hn::Abs(row));
    for (std::int64_t y = 0; y < kSide; ++y) hn::StoreU(clamp(rows[y], -128, 127), kI16, out + y * stride);
  }
  return !hn::AllTrue(kI16, hn::Eq(hn::AndNot(hn::Set(kI16, kLargest), magnitudes), hn::Zero(kI16)));
}

/// Stores the lanes of `a` and `b` interleaved.
HWY_INLINE void store_zipped(Shorts a, Shorts b, void* out) {
  hn::StoreInterleaved2(hn::BitCast(kU16, a), hn::BitCast(kU16, b), kU16, static_cast<std::uint16_t*>(out));
}

HWY_INLINE Shorts thrice(Shorts x) { return hn::Add(hn::Add(x, x), x); }

void upsample(const std::int16_t* near, const std::int16_t* far, std::int64_t count, std::int16_t* spare,
              std::int16_t* out) {
  // Even and odd results round in opposite ways, so that neither is favoured.
  const Shorts even_bias = hn::Set(kI16, static_cast<std::int16_t>(far != nullptr ? 8 : 4));
  const Shorts odd_bias = hn::Set(kI16, static_cast<std::int16_t>(far != nullptr ? 7 : 8));
  if (far == nullptr) far = near;
  std::int16_t* sums = spare + 1;
  for (std::int64_t x = 0; x < count; x += kLanes) {
    hn::StoreU(hn::Add(thrice(hn::LoadU(kI16, near + x)), hn::LoadU(kI16, far + x)), kI16, sums + x);
  }
  sums[-1] = sums[0];
  sums[count] = sums[count - 1];
  for (std::int64_t x = 0; x < count; x += kLanes) {
    const Shorts own = thrice(hn::LoadU(kI16, sums + x));
    store_zipped(hn::ShiftRight<4>(hn::Add(own, hn::Add(hn::LoadU(kI16, sums + x - 1), even_bias))),
                 hn::ShiftRight<4>(hn::Add(own, hn::Add(hn::LoadU(kI16, sums + x + 1), odd_bias))),
                 out + 2 * x);
  }
}

void shrink(const std::int16_t* in, std::int64_t stride, std::int64_t across, std::int64_t down,
            std::int64_t count, std::int16_t* spare, std::int16_t* out) {
  for (std::int64_t x = 0; x < count * across; x += kLanes) {
    Shorts sum = hn::Zero(kI16);
    for (std::int64_t y = 0; y < down; ++y) sum = hn::Add(sum, hn::LoadU(kI16, in + y * stride + x));
    hn::StoreU(sum, kI16, spare + x);
  }
  constexpr hn::Rebind<std::int16_t, decltype(kI32)> kHalf;
  for (std::int64_t width = count * across; width > count; width /= 2) {
    for (std::int64_t x = 0; x < width; x += kLanes) {
      hn::StoreU(hn::DemoteTo(kHalf, weigh(hn::LoadU(kI16, spare + x), 1, 1)), kHalf, spare + x / 2);
    }
  }
  const int bits = std::countr_zero(static_cast<std::uint64_t>(across * down));
  const Shorts half = hn::Set(kI16, static_cast<std::int16_t>(across * down / 2));
  for (std::int64_t x = 0; x < count; x += kLanes) {
    hn::StoreU(hn::ShiftRightSame(hn::Add(hn::LoadU(kI16, spare + x), half), bits), kI16, out + x);
  }
}

void to_rgba(const std::int16_t* luma, const std::int16_t* blue, const std::int16_t* red, std::int64_t count,
             std::uint8_t* out) {
  const auto times = [](Shorts x, std::int16_t by)
                         HWY_ATTR { return hn::MulFixedPoint15(x, hn::Set(kI16, by)); };
  const auto green_part = [](Shorts pairs) HWY_ATTR {
    return hn::ShiftRight<16>(hn::Add(weigh(pairs, -22554, 18734), hn::Set(kI32, 1 << 15)));
  };
  for (std::int64_t x = 0; x < count; x += kLanes) {
    Shorts r = hn::Add(hn::LoadU(kI16, luma + x), hn::Set(kI16, 128));
    Shorts g = r;
    Shorts b = r;
    if (blue != nullptr) {
      // These are JFIF's factors 1.402, -0.34414, -0.71414 and 1.772, each split into a whole number and a
      // fraction.
      const Shorts cb = hn::LoadU(kI16, blue + x);
      const Shorts cr = hn::LoadU(kI16, red + x);
      const Shorts fraction = hn::ReorderDemote2To(kI16, green_part(zip<false>(kI16, cb, cr)),
                                                   green_part(zip<true>(kI16, cb, cr)));
      r = clamp(hn::Add(hn::Add(r, cr), times(cr, 13175)), 0, 255);
      g = clamp(hn::Add(hn::Sub(g, cr), fraction), 0, 255);
      b = clamp(hn::Add(hn::Add(b, hn::Add(cb, cb)), times(cb, -7471)), 0, 255);
    }
    store_zipped(hn::Or(r, hn::ShiftLeft<8>(g)), hn::Or(b, hn::Set(kI16, -256)), out + 4 * x);
  }
}

const Kernels* table() {
  static constexpr Kernels kKernels{inverse_dct, upsample, shrink, to_rgba};
  return &kKernels;
}

#endif

}  // namespace
}  // namespace stoker::daemon::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::jpeg {

HWY_EXPORT(table);

const Kernels* Kernels::for_this_cpu() { return HWY_DYNAMIC_DISPATCH(table)(); }

}  // namespace stoker::daemon::jpeg
#endif
