#include "daemon/image/kernels/resize_kernels.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "daemon/image/kernels/band_kernels.hpp"

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/resize_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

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

  HWY_INLINE void add(Shorts values, Ints high_weights, Ints low_weights) {
    high = add_products(high, values, hn::BitCast(kI16, high_weights));
    low = add_products(low, values, hn::BitCast(kI16, low_weights));
  }
  [[nodiscard]] HWY_INLINE Ints levels() const {
    return hn::ShiftRight<ExactTaps::kBits>(hn::Add(hn::ShiftLeft<ExactTaps::kLowBits>(high), low));
  }

  Ints high;
  Ints low;
};

/// Returns a mask that clears the byte which pads a pixel of three bands, as Pillow does.
HWY_INLINE Bytes band_mask(const Bitmap& image) {
  return hn::BitCast(kU8, hn::Set(kI32, image.bands == 3 ? 0x00ffffff : -1));
}

/// A *group* is as many columns of the result as fill a vector. It is computed in four *parts*, and block `b`
/// of part `p` works on its column `4 * b + p`.
constexpr std::int64_t kParts = 4;

/// The taps in the form in which whole groups use them. Columns past the last one repeat it.
struct GroupedTaps {
  GroupedTaps(const ExactTaps& taps, std::int64_t pixel_bytes)
      : offsets(divide_up(std::ssize(taps.starts), kLanes) * kLanes),
        part_words(taps.pairs * 2 * kLanes),
        weights(memory.room<std::int32_t>(std::ssize(offsets) / kBlocks * part_words)) {
    for (std::int64_t x = 0; x < std::ssize(offsets); ++x) {
      const std::int64_t column = std::min(x, std::ssize(taps.starts) - 1);
      offsets[x] = static_cast<std::int32_t>(taps.starts[column] * pixel_bytes);
      std::int32_t* out = weights_of(x / kLanes * kLanes, x % kParts) + x % kLanes / kParts * 4;
      for (const ExactTaps::Pair& pair : std::span(taps.pairs_of(column), taps.pairs)) {
        std::fill_n(out, 4, pair.high);
        std::fill_n(out + kLanes, 4, pair.low);
        out += 2 * kLanes;
      }
    }
  }

  /// Takes a group's first column. Each pair has a vector of high weights, and then one of low weights.
  [[nodiscard]] std::int32_t* weights_of(std::int64_t left, std::int64_t part) const {
    return weights + (left / kBlocks + part) * part_words;
  }

  std::vector<std::int32_t> offsets;  ///< Where each column's first source pixel is in a row, in bytes.
  std::int64_t part_words;
  Scratch memory;
  std::int32_t* weights;
};

/// Returns the levels of one part in one row.
HWY_INLINE Ints weigh_part(const std::uint8_t* row, std::int64_t pixel_bytes, const std::int32_t* offsets,
                           const std::int32_t* weights, std::int64_t pairs) {
  Sums sums;
  for (std::int64_t pair = 0; pair < pairs; pair += 2, row += 4 * pixel_bytes, weights += 4 * kLanes) {
    const Bytes pixels = load_blocks(row, offsets, kParts);
    sums.add(pair_up(pixels, pairing(0, pixel_bytes)), hn::Load(kI32, weights),
             hn::Load(kI32, weights + kLanes));
    if (pair + 1 == pairs) break;
    sums.add(pair_up(pixels, pairing(2, pixel_bytes)), hn::Load(kI32, weights + 2 * kLanes),
             hn::Load(kI32, weights + 3 * kLanes));
  }
  return sums.levels();
}

/// `kPairs` is the number of pairs, or 0 to read it from `taps`.
template <std::int64_t kPairs>
void across_with(const Bitmap& in, const ExactTaps& taps, const Bitmap& out) {
  const std::int64_t pairs = kPairs != 0 ? kPairs : taps.pairs;
  const std::int64_t pixel_bytes = in.pixel_bytes();
  const std::int64_t in_step = in.row_bytes;
  const std::int64_t out_step = out.row_bytes;
  const Bytes mask = band_mask(in);
  const GroupedTaps grouped(taps, pixel_bytes);
  // A group's weights stay in the CPU's cache for a strip, and the CPU can prefetch this many rows at once.
  constexpr std::int64_t kStripRows = 8;
  for (std::int64_t top = 0; top < out.height; top += kStripRows) {
    const std::int64_t rows = std::min(kStripRows, out.height - top);
    for (std::int64_t left = 0; left < out.width; left += kLanes) {
      const std::int32_t* const offsets = &grouped.offsets[left];
      const std::int32_t* const weights = grouped.weights_of(left, 0);
      // This equals grouped.part_words, but the compiler knows it wherever it knows `pairs`.
      const std::int64_t words = pairs * 2 * kLanes;
      const std::uint8_t* row = in.row(top);
      std::uint8_t* to = out.at(left, top);
      for (std::int64_t y = 0; y < rows; ++y, row += in_step, to += out_step) {
        const Bytes pixels =
            pack_levels(weigh_part(row, pixel_bytes, offsets, weights, pairs),
                        weigh_part(row, pixel_bytes, offsets + 1, weights + words, pairs),
                        weigh_part(row, pixel_bytes, offsets + 2, weights + 2 * words, pairs),
                        weigh_part(row, pixel_bytes, offsets + 3, weights + 3 * words, pairs));
        hn::StoreU(hn::And(pixels, mask), kU8, to);
      }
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
  const Bytes mask = band_mask(out);
  for (std::int64_t i = 0; i < bytes; i += kVectorBytes) {
    Sums first;
    Sums second;
    Sums third;
    Sums fourth;
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const Ints high = hn::Set(kI32, weights[pair].high);
      const Ints low = hn::Set(kI32, weights[pair].low);
      const std::array<Shorts, 4> values = pair_rows(rows[2 * pair] + i, rows[2 * pair + 1] + i);
      first.add(values[0], high, low);
      second.add(values[1], high, low);
      third.add(values[2], high, low);
      fourth.add(values[3], high, low);
    }
    const Bytes levels = pack_levels(first.levels(), second.levels(), third.levels(), fourth.levels());
    hn::StoreU(hn::And(levels, mask), kU8, to + i);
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
