#include "daemon/image/kernels/render_kernels.hpp"

#include <algorithm>
#include <cstring>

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

constexpr std::int64_t kRgba8Bytes = 4;

float normalized(std::uint8_t level, float mean, float deviation) {
  return (static_cast<float>(level) / 255.F - mean) / deviation;
}

#if HWY_TARGET == HWY_SCALAR

std::uint8_t to_level(std::int32_t sum, int bits) {
  return static_cast<std::uint8_t>(std::clamp((sum + (1 << (bits - 1))) >> bits, 0, 255));
}

void horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
  for (std::int64_t i = 0; i < taps.width * kRgba8Bytes; ++i) {
    const std::uint8_t* in = row + taps.starts[i / kRgba8Bytes] + i % kRgba8Bytes;
    std::int32_t sum = 0;
    for (std::int64_t pair = 0; pair < taps.pairs; ++pair, in += 2 * taps.pixel_bytes) {
      const std::int16_t* weights = taps.weights + weight_index(i / kRgba8Bytes, pair, taps.pairs);
      sum += in[0] * weights[0] + in[taps.pixel_bytes] * weights[1];
    }
    out[i] = to_level(sum, taps.bits);
  }
}

void vertical(const std::uint8_t* const* rows, const std::int16_t* weights, std::int64_t pairs, int bits,
              std::int64_t width, std::uint8_t* out) {
  for (std::int64_t i = 0; i < width * kRgba8Bytes; ++i) {
    std::int32_t sum = 0;
    for (std::int64_t tap = 0; tap < 2 * pairs; ++tap) sum += rows[tap][i] * weights[tap];
    out[i] = to_level(sum, bits);
  }
}

#else

/// Loads four source pixels into each 128-bit block: those of result pixel 0 and, if it fits, of pixel 2.
HWY_INLINE Bytes load_taps(const std::uint8_t* row, const std::int32_t* starts) {
  return load_blocks(row, starts, 2);
}

/// `kPairs` is the number of pairs, or 0 to read it from `taps`. Those are a copy, so stores cannot alias
/// them.
template <std::int64_t kPairs>
void horizontal_with(const std::uint8_t* row, const HorizontalTaps taps, std::uint8_t* out) {
  constexpr std::int64_t kNextPair = kGroup * kPairWeights;
  constexpr std::int64_t kOddPixel = weight_index(1, 0, 1);
  const std::int64_t pairs = kPairs != 0 ? kPairs : taps.pairs;
  const Ints half = hn::Set(kI32, 1 << (taps.bits - 1));
  const Bytes front = pairing(0, taps.pixel_bytes);
  const Bytes back = pairing(2, taps.pixel_bytes);
  const std::int16_t* group = taps.weights;
  for (std::int64_t first = 0; first < taps.width; first += kGroup, group += pairs * kNextPair) {
    for (std::int64_t x = first; x < first + kGroup; x += 2 * kBlocks) {
      const std::int16_t* weights = group + (x - first) / 2 * kPairWeights;
      Ints even = half;
      Ints odd = half;
      for (std::int64_t pair = 0; pair < pairs; pair += 2, weights += 2 * kNextPair) {
        const Bytes a = load_taps(row + pair * 2 * taps.pixel_bytes, taps.starts + x);
        const Bytes b = load_taps(row + pair * 2 * taps.pixel_bytes, taps.starts + x + 1);
        even = add_products(even, pair_up(a, front), hn::LoadU(kI16, weights));
        odd = add_products(odd, pair_up(b, front), hn::LoadU(kI16, weights + kOddPixel));
        if (pair + 1 == pairs) break;
        even = add_products(even, pair_up(a, back), hn::LoadU(kI16, weights + kNextPair));
        odd = add_products(odd, pair_up(b, back), hn::LoadU(kI16, weights + kNextPair + kOddPixel));
      }
      hn::StoreU(to_levels(even, odd, taps.bits), kHalfU8, out + x * kRgba8Bytes);
    }
  }
}

void horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out) {
  constexpr std::array kByPairs{horizontal_with<0>, horizontal_with<1>, horizontal_with<2>,
                                horizontal_with<3>, horizontal_with<4>};
  kByPairs[taps.pairs < std::ssize(kByPairs) ? taps.pairs : 0](row, taps, out);
}

template <std::int64_t kPairs>
void vertical_with(const std::uint8_t* const* HWY_RESTRICT rows, const std::int16_t* HWY_RESTRICT weights,
                   std::int64_t any_pairs, int bits, std::int64_t width, std::uint8_t* HWY_RESTRICT out) {
  const std::int64_t pairs = kPairs != 0 ? kPairs : any_pairs;
  const Ints half = hn::Set(kI32, 1 << (bits - 1));
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += 2 * kLanes) {
    Ints low = half;
    Ints high = half;
    for (std::int64_t tap = 0; tap < 2 * pairs; tap += 2) {
      std::int32_t two_weights = 0;
      std::memcpy(&two_weights, weights + tap, sizeof(two_weights));
      const Shorts both = hn::BitCast(kI16, hn::Set(kI32, two_weights));
      const Shorts a = hn::PromoteTo(kI16, hn::LoadU(kHalfU8, rows[tap] + i));
      const Shorts b = hn::PromoteTo(kI16, hn::LoadU(kHalfU8, rows[tap + 1] + i));
      low = add_products(low, hn::InterleaveLower(kI16, a, b), both);
      high = add_products(high, hn::InterleaveUpper(kI16, a, b), both);
    }
    hn::StoreU(to_levels(low, high, bits), kHalfU8, out + i);
  }
}

void vertical(const std::uint8_t* const* rows, const std::int16_t* weights, std::int64_t pairs, int bits,
              std::int64_t width, std::uint8_t* out) {
  constexpr std::array kByPairs{vertical_with<0>, vertical_with<1>, vertical_with<2>, vertical_with<3>};
  kByPairs[pairs < std::ssize(kByPairs) ? pairs : 0](rows, weights, pairs, bits, width, out);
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

void resample_vertical(const std::uint8_t* const* rows, const std::int16_t* weights, std::int64_t pairs,
                       int bits, std::int64_t width, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(vertical)(rows, weights, pairs, bits, width, out);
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
