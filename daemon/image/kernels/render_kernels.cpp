#include "daemon/image/kernels/render_kernels.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/codecs/image/raster.hpp"

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/render_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

float normalized(std::uint8_t level, float mean, float deviation) {
  return (static_cast<float>(level) / 255.F - mean) / deviation;
}

#if HWY_TARGET == HWY_SCALAR

std::uint8_t to_level(std::int32_t sum, int bits) {
  return static_cast<std::uint8_t>(std::clamp((sum + (1 << (bits - 1))) >> bits, 0, 255));
}

std::int32_t weigh_pair(std::uint8_t first, std::uint8_t second, std::int32_t weights) {
  return first * static_cast<std::int16_t>(weights) + second * (weights >> 16);
}

void horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
  for (std::int64_t i = 0; i < taps.width * kRgba8Bytes; ++i) {
    const std::uint8_t* in = row + taps.starts[i / kRgba8Bytes] + i % kRgba8Bytes;
    std::int32_t sum = 0;
    for (std::int64_t pair = 0; pair < taps.pairs; ++pair, in += 2 * taps.pixel_bytes)
      sum += weigh_pair(in[0], in[taps.pixel_bytes],
                        taps.weights[weight_index(i / kRgba8Bytes, pair, taps.pairs)]);
    out[i] = to_level(sum, taps.bits);
  }
}

void vertical(const std::uint8_t* const* rows, const std::int32_t* weights, std::int64_t step,
              std::int64_t pairs, int bits, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t i = 0; i < width * kRgba8Bytes; ++i) {
    std::int32_t sum = 0;
    for (std::int64_t pair = 0; pair < pairs; ++pair)
      sum += weigh_pair(rows[2 * pair][i], rows[2 * pair + 1][i], weights[pair * step]);
    out[i] = to_level(sum, bits);
  }
}

#else

/// A vector of results is summed in four *parts*, each of which has a pixel in each of its 128-bit blocks.
using Parts = std::array<Ints, 4>;

HWY_INLINE Bytes to_levels(const Parts& sums, int bits) {
  const auto whole = [bits](Ints sum) HWY_ATTR {
    // x86 shifts each lane by its own count more quickly than all by one.
    return kLanes > 4 ? hn::Shr(sum, hn::Set(kI32, bits)) : hn::ShiftRightSame(sum, bits);
  };
  return pack_levels(whole(sums[0]), whole(sums[1]), whole(sums[2]), whole(sums[3]));
}

/// Gives the first two pairs of taps of the pixels from `x` on, in a row that starts at `row`.
struct BlockLoads {
  HWY_INLINE explicit BlockLoads(const HorizontalTaps& taps)
      : starts(taps.starts), front(pairing(0, taps.pixel_bytes)), back(pairing(2, taps.pixel_bytes)) {}

  HWY_INLINE std::array<Shorts, 2> operator()(const std::uint8_t* row, std::int64_t x) const {
    const Bytes pixels = load_blocks(row, starts + x, 1);
    return {pair_up(pixels, front), pair_up(pixels, back)};
  }

  const std::int32_t* starts;
  Bytes front;
  Bytes back;
};

#if HWY_TARGET == HWY_AVX3_DL
/// Does the same with one load for four pixels.
struct QuadLoads {
  HWY_INLINE explicit QuadLoads(const HorizontalTaps& taps)
      : starts(taps.quad_starts),
        offsets(taps.quad_offsets),
        pair_bytes(hn::Set(kU8, static_cast<std::uint8_t>(2 * taps.pixel_bytes))) {}

  HWY_INLINE std::array<Shorts, 2> operator()(const std::uint8_t* row, std::int64_t x) const {
    const auto quad = static_cast<std::uint64_t>(x) / kQuad;
    const Bytes pixels = hn::LoadU(kU8, row + starts[quad]);
    const Bytes order = hn::Load(kU8, offsets + quad * kVectorBytes);
    const auto widened = [&](Bytes by) HWY_ATTR {
      return Shorts{_mm512_maskz_permutexvar_epi8(0x5555555555555555, by.raw, pixels.raw)};
    };
    return {widened(order), widened(hn::Add(order, pair_bytes))};
  }

  const std::int32_t* starts;
  const std::uint8_t* offsets;
  Bytes pair_bytes;
};
#endif

/// `kPairs` is the number of pairs, or 0 to read it from `taps`. Those are a copy, so stores cannot alias
/// them.
template <class Loads, std::int64_t kPairs>
void horizontal_with(const std::uint8_t* row, const HorizontalTaps taps, std::uint8_t* out) {
  constexpr std::int64_t kNextPair = weight_index(0, 1, 2);
  const std::int64_t pairs = kPairs != 0 ? kPairs : taps.pairs;
  const Ints half = hn::Set(kI32, 1 << (taps.bits - 1));
  const Loads load(taps);
  // pack_levels takes the parts' pixels in turn, and this puts each part's together again.
  const Ints lanes = hn::Iota(kI32, 0);
  const auto by_part =
      hn::IndicesFromVec(kI32, hn::Add(hn::ShiftLeft<2>(hn::And(lanes, hn::Set(kI32, kBlocks - 1))),
                                       hn::ShiftRight<kBlocks / 2>(lanes)));
  const std::int32_t* group = taps.weights;
  for (std::int64_t first = 0; first < taps.width;
       first += kLanes, group += kLanes / kQuad * pairs * kNextPair) {
    Parts sums{half, half, half, half};
    for (std::int64_t pair = 0; pair < pairs; pair += 2) {
#pragma GCC unroll 4
      for (std::int64_t part = 0; part < std::ssize(sums); ++part) {
        const std::int32_t* weights = group + weight_index(part * kBlocks, pair, pairs);
        const std::array<Shorts, 2> values = load(row + pair * 2 * taps.pixel_bytes, first + part * kBlocks);
        sums[part] = add_products(sums[part], values[0], hn::BitCast(kI16, hn::Load(kI32, weights)));
        if (pair + 1 < pairs)
          sums[part] =
              add_products(sums[part], values[1], hn::BitCast(kI16, hn::Load(kI32, weights + kNextPair)));
      }
    }
    store_words(hn::TableLookupLanes(hn::BitCast(kI32, to_levels(sums, taps.bits)), by_part),
                out + first * kRgba8Bytes);
  }
}

template <class Loads>
void horizontal_by_pairs(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
  constexpr std::array kByPairs{horizontal_with<Loads, 0>, horizontal_with<Loads, 1>,
                                horizontal_with<Loads, 2>, horizontal_with<Loads, 3>,
                                horizontal_with<Loads, 4>, horizontal_with<Loads, 5>,
                                horizontal_with<Loads, 6>};
  kByPairs[taps.pairs < std::ssize(kByPairs) ? taps.pairs : 0](row, taps, out);
}

void horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
#if HWY_TARGET == HWY_AVX3_DL
  if (taps.quad_starts != nullptr) return horizontal_by_pairs<QuadLoads>(row, taps, out);
#endif
  horizontal_by_pairs<BlockLoads>(row, taps, out);
}

template <std::int64_t kPairs>
void vertical_with(const std::uint8_t* const* HWY_RESTRICT rows, const std::int32_t* HWY_RESTRICT weights,
                   std::int64_t step, std::int64_t any_pairs, int bits, std::int64_t width,
                   std::uint8_t* HWY_RESTRICT out) {
  const std::int64_t pairs = kPairs != 0 ? kPairs : any_pairs;
  const Ints half = hn::Set(kI32, 1 << (bits - 1));
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    Parts sums{half, half, half, half};
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const Shorts both = hn::BitCast(kI16, hn::Set(kI32, weights[pair * step]));
      const std::array<Shorts, 4> values = pair_rows(rows[2 * pair] + i, rows[2 * pair + 1] + i);
#pragma GCC unroll 4
      for (std::size_t part = 0; part < sums.size(); ++part)
        sums[part] = add_products(sums[part], values[part], both);
    }
    hn::StoreU(to_levels(sums, bits), kU8, out + i);
  }
}

void vertical(const std::uint8_t* const* rows, const std::int32_t* weights, std::int64_t step,
              std::int64_t pairs, int bits, std::int64_t width, std::uint8_t* out) {
  constexpr std::array kByPairs{vertical_with<0>, vertical_with<1>, vertical_with<2>, vertical_with<3>,
                                vertical_with<4>};
  kByPairs[pairs < std::ssize(kByPairs) ? pairs : 0](rows, weights, step, pairs, bits, width, out);
}

HWY_INLINE void store_normalized(Ints levels, Floats mean, Floats deviation, bool stream, float* out) {
  // This multiplies by 1/255 in two parts. The first product is exact, and for every level the sum rounds as
  // x / 255.f does.
  const Floats x = hn::ConvertTo(kF32, levels);
  const Floats unit =
      hn::Add(hn::Mul(x, hn::Set(kF32, 257.F / 65536)), hn::Mul(x, hn::Set(kF32, 1.F / 255 / 65536)));
  const Floats result = hn::Div(hn::Sub(unit, mean), deviation);
  if (stream) {
    hn::Stream(result, kF32, out);
  } else {
    hn::StoreU(result, kF32, out);
  }
}

/// Returns whether the values fill whole cache lines. Only then is it quicker to bypass the cache.
bool whole_lines(const float* out, std::int64_t count) {
  return (reinterpret_cast<std::uintptr_t>(out) | count * sizeof(float)) % 64 == 0;
}

#endif

void plane(const std::uint8_t* rgba8, std::int64_t width, std::int64_t channel, const Normalization& by,
           [[maybe_unused]] bool stream, float* out) {
  std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  stream = stream && whole_lines(out, width);
  const Floats mean = hn::Set(kF32, by.mean[channel]);
  const Floats deviation = hn::Set(kF32, by.deviation[channel]);
  for (; x + kLanes <= width; x += kLanes) {
    const Ints pixels = hn::BitCast(kI32, hn::LoadU(kU8, rgba8 + x * kRgba8Bytes));
    const Ints levels =
        hn::And(hn::ShiftRightSame(pixels, static_cast<int>(8 * channel)), hn::Set(kI32, 0xff));
    store_normalized(levels, mean, deviation, stream, out + x);
  }
#endif
  for (; x < width; ++x)
    out[x] = normalized(rgba8[x * kRgba8Bytes + channel], by.mean[channel], by.deviation[channel]);
}

void interleaved(const std::uint8_t* values, std::int64_t count, const Normalization& by,
                 [[maybe_unused]] bool stream, float* out) {
  std::int64_t i = 0;
  std::int64_t phase = 0;
#if HWY_TARGET != HWY_SCALAR
  stream = stream && whole_lines(out, count);
  for (; i + kLanes <= count; i += kLanes) {
    store_normalized(hn::PromoteTo(kI32, hn::LoadU(kQuarterU8, values + i)), hn::LoadU(kF32, &by.mean[phase]),
                     hn::LoadU(kF32, &by.deviation[phase]), stream, out + i);
    phase = phase + kLanes == Normalization::kPeriod ? 0 : phase + kLanes;
  }
#endif
  for (; i < count; ++i, phase = (phase + 1) % Normalization::kPeriod) {
    out[i] = normalized(values[i], by.mean[phase], by.deviation[phase]);
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(horizontal);
HWY_EXPORT(vertical);
HWY_EXPORT(plane);
HWY_EXPORT(interleaved);

void resample_horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(horizontal)(row, taps, out);
}

void resample_vertical(const std::uint8_t* const* rows, const std::int32_t* weights, std::int64_t step,
                       std::int64_t pairs, int bits, std::int64_t width, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(vertical)(rows, weights, step, pairs, bits, width, out);
}

void normalize_plane(const std::uint8_t* rgba8, std::int64_t width, std::int64_t channel,
                     const Normalization& by, bool stream, float* out) {
  HWY_DYNAMIC_DISPATCH(plane)(rgba8, width, channel, by, stream, out);
}

void normalize_interleaved(const std::uint8_t* values, std::int64_t count, const Normalization& by,
                           bool stream, float* out) {
  HWY_DYNAMIC_DISPATCH(interleaved)(values, count, by, stream, out);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace stoker::daemon::kernels
#endif
