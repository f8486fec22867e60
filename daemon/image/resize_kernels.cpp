#include "daemon/image/resize_kernels.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "daemon/image/band_kernels.hpp"

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/resize_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

constexpr std::int32_t kHalf = 1 << (ExactTaps::kBits - 1);

#if HWY_TARGET == HWY_SCALAR

/// Returns one value of the result. `source(tap)` gives the value that a tap weighs.
template <class Source>
std::uint8_t weigh(const ExactTaps& taps, std::int64_t position, const Source& source) {
  std::int64_t sum = kHalf;
  for (std::int64_t tap = 0; tap < taps.count; ++tap)
    sum += std::int64_t{source(taps.starts[position] + tap)} * taps.weight(position, tap);
  return static_cast<std::uint8_t>(std::clamp<std::int64_t>(sum >> ExactTaps::kBits, 0, 255));
}

void across(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  for (std::int64_t y = 0; y < out.height; ++y) {
    for (std::int64_t i = 0; i < out.used_bytes(); ++i) {
      const std::int64_t band = i % kRgba8Bytes;
      out.row(y)[i] = band < in.bands
                          ? weigh(taps, i / kRgba8Bytes, [&](std::int64_t x) { return in.at(x, y)[band]; })
                          : 0;
    }
  }
}

void down(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  for (std::int64_t y = 0; y < out.height; ++y) {
    for (std::int64_t i = 0; i < out.used_bytes(); ++i) {
      const bool is_band = i % in.pixel_bytes() < in.bands;
      out.row(y)[i] = is_band ? weigh(taps, y, [&](std::int64_t row) { return in.row(row)[i]; }) : 0;
    }
  }
}

#else

/// The sums of values times the high parts of their weights, and times the low parts.
struct Sums {
  HWY_INLINE Sums() : high(hn::Zero(kI32)), low(hn::Set(kI32, kHalf)) {}

  HWY_INLINE void add(Shorts values, const ExactTaps::Pair& pair) {
    high = add_products(high, values, hn::BitCast(kI16, hn::Set(kI32, pair.high)));
    low = add_products(low, values, hn::BitCast(kI16, hn::Set(kI32, pair.low)));
  }
  [[nodiscard]] HWY_INLINE Ints total() const {
    return hn::Add(hn::ShiftLeft<ExactTaps::kLowBits>(high), low);
  }

  Ints high;
  Ints low;
};

/// Returns a mask that clears the byte which pads a pixel of three bands, as Pillow does.
HWY_INLINE auto band_mask(const Bitmap& image) {
  const hn::Repartition<std::uint32_t, decltype(kHalfU8)> words;
  return hn::BitCast(kHalfU8, hn::Set(words, image.bands == 3 ? 0x00ffffffU : 0xffffffffU));
}

/// Each 128-bit block works on its own row, so all of a vector's lanes take the same weights. `kPairs` is the
/// number of pairs, or 0 to read it from `taps`.
template <std::int64_t kPairs>
void across_with(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  const std::int64_t pairs = kPairs != 0 ? kPairs : taps.pairs;
  const std::int64_t pixel_bytes = in.pixel_bytes();
  const std::int64_t width = out.width;
  const std::int32_t* const starts = taps.starts.data();
  const Bytes front = pairing(0, pixel_bytes);
  const Bytes back = pairing(2, pixel_bytes);
  const auto mask = band_mask(in);
  for (std::int64_t y = 0; y < out.height; y += 2 * kBlocks) {
    // Rows past the last one repeat it.
    std::array<const std::uint8_t*, 4> from{};
    std::array<std::uint8_t*, 4> to{};
    for (std::int64_t i = 0; i < 4; ++i) {
      from[i] = in.row(std::min(y + i, out.height - 1));
      to[i] = out.row(std::min(y + i, out.height - 1));
    }
    const ExactTaps::Pair* weights = taps.weights.data();
    // Returns the next pixel of each row, from the top down.
    const auto next_column = [&](std::int64_t x) HWY_ATTR {
      Sums upper;
      Sums lower;
      std::int64_t at = starts[x] * pixel_bytes;
      for (std::int64_t pair = 0; pair < pairs; pair += 2, at += 4 * pixel_bytes) {
        const Bytes a = load_blocks(from[0] + at, from[2] + at);
        const Bytes b = load_blocks(from[1] + at, from[3] + at);
        upper.add(pair_up(a, front), weights[pair]);
        lower.add(pair_up(b, front), weights[pair]);
        if (pair + 1 == pairs) break;
        upper.add(pair_up(a, back), weights[pair + 1]);
        lower.add(pair_up(b, back), weights[pair + 1]);
      }
      weights += pairs;
      return hn::And(to_levels(upper.total(), lower.total(), ExactTaps::kBits), mask);
    };
    for (std::int64_t x = 0; x < width; ++x) {
      alignas(16) std::array<std::uint8_t, 2 * kBlocks * kRgba8Bytes> column{};
      hn::Store(next_column(x), kHalfU8, column.data());
      for (std::int64_t i = 0; i < 2 * kBlocks; ++i)
        std::memcpy(to[i] + x * kRgba8Bytes, &column[i * kRgba8Bytes], kRgba8Bytes);
    }
  }
}

void across(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  constexpr std::array kByPairs{across_with<0>, across_with<1>, across_with<2>, across_with<3>,
                                across_with<4>, across_with<5>, across_with<6>};
  kByPairs[taps.pairs < std::ssize(kByPairs) ? taps.pairs : 0](in, taps, out);
}

template <std::int64_t kPairs>
void down_row(const std::uint8_t* const* HWY_RESTRICT rows, const ExactTaps::Pair* HWY_RESTRICT weights,
              std::int64_t any_pairs, const Bitmap& out, std::uint8_t* HWY_RESTRICT to) {
  const std::int64_t pairs = kPairs != 0 ? kPairs : any_pairs;
  const std::int64_t bytes = out.used_bytes();
  const auto mask = band_mask(out);
  for (std::int64_t i = 0; i < bytes; i += 2 * kLanes) {
    Sums first;
    Sums second;
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const Shorts a = hn::PromoteTo(kI16, hn::LoadU(kHalfU8, rows[2 * pair] + i));
      const Shorts b = hn::PromoteTo(kI16, hn::LoadU(kHalfU8, rows[2 * pair + 1] + i));
      first.add(hn::InterleaveLower(kI16, a, b), weights[pair]);
      second.add(hn::InterleaveUpper(kI16, a, b), weights[pair]);
    }
    hn::StoreU(hn::And(to_levels(first.total(), second.total(), ExactTaps::kBits), mask), kHalfU8, to + i);
  }
}

void down(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  constexpr std::array kByPairs{down_row<0>, down_row<1>, down_row<2>, down_row<3>, down_row<4>};
  const auto make_row = kByPairs[taps.pairs < std::ssize(kByPairs) ? taps.pairs : 0];
  std::vector<const std::uint8_t*> rows(2 * taps.pairs);
  for (std::int64_t y = 0; y < out.height; ++y) {
    for (std::int64_t tap = 0; tap < std::ssize(rows); ++tap)
      rows[tap] = in.row(taps.starts[y] + std::min(tap, taps.count - 1));
    make_row(rows.data(), taps.pairs_of(y), taps.pairs, out, out.row(y));
  }
}

#endif

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(across);
HWY_EXPORT(down);

Bitmap resize_across(const Bitmap& image, const AxisResize& axis, Interval positions) {
  if (axis.is_identity()) return image;
  // The kernel always writes rgba8.
  const Bitmap out = Bitmap::make(positions.count, image.height, std::max<std::int64_t>(image.bands, 3));
  HWY_DYNAMIC_DISPATCH(across)(image, ExactTaps(axis, positions), out);
  return image.bands == 1 ? band_of(out, 0) : out;
}

Bitmap resize_down(const Bitmap& image, const AxisResize& axis, Interval positions) {
  if (axis.is_identity()) return image;
  Bitmap out = Bitmap::make(image.width, positions.count, image.bands);
  HWY_DYNAMIC_DISPATCH(down)(image, ExactTaps(axis, positions), out);
  return out;
}

}  // namespace stoker::daemon::kernels
#endif
