#include "daemon/codecs/video/yuv_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/codecs/video/yuv_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Levels are int16 with 6 fraction bits, and the matrix's factors have 13. A multiplication drops 15 bits, so
// its result has 4 fraction bits.
// The stream for a seed never changes, so neither may any rounding here.

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Levels = hn::ScalableTag<std::int16_t>;
using LevelVector = hn::Vec<Levels>;

constexpr int kLevelBits = 14;
constexpr std::int16_t kNeutral = 1 << (kLevelBits - 1);
/// Rows are padded to this many pixels, which is the most that the kernels take in one step.
constexpr std::int64_t kPadding = 64;
/// The filter reads this many values on either side.
constexpr std::int64_t kReach = 2;

/// An enlarged value lies a quarter of a step from the nearest stored one. These are the weights, over 32768,
/// of the stored values at the distances 1.25, 0.25, 0.75 and 1.75, for the cubic with B = 0 and C = 0.6.
using Weights = std::array<std::int16_t, 4>;
constexpr Weights kWeights{-2765, 28570, 7885, -922};
/// In the third row and the third column, libswscale leaves out the value that lies beyond the edge.
constexpr std::int64_t kThird = 2;
constexpr Weights kWeightsOfThird{-2689, 27788, 7669, 0};

template <class Stored>
HWY_INLINE LevelVector load_levels(const Stored* values, int shift) {
  if constexpr (sizeof(Stored) == 1) {
    return hn::ShiftLeft<kLevelBits - 8>(
        hn::PromoteTo(Levels(), hn::LoadU(hn::Rebind<Stored, Levels>(), values)));
  } else {
    return hn::ShiftLeftSame(hn::BitCast(Levels(), hn::LoadU(hn::Rebind<Stored, Levels>(), values)), shift);
  }
}

HWY_INLINE LevelVector times(LevelVector levels, std::int16_t factor) {
  return hn::MulFixedPoint15(levels, hn::Set(Levels(), factor));
}

HWY_INLINE LevelVector interpolate(LevelVector behind, LevelVector nearest, LevelVector next,
                                   LevelVector beyond, const Weights& weights = kWeights) {
  return hn::Add(hn::Add(times(behind, weights[0]), times(nearest, weights[1])),
                 hn::Add(times(next, weights[2]), times(beyond, weights[3])));
}

template <class Stored>
const Stored* row_of(const YuvFrame& frame, std::size_t plane, std::int64_t y) {
  return reinterpret_cast<const Stored*>(frame.planes[plane] + y * frame.row_bytes[plane]);
}

/// Writes the centred levels of a stored row of U or V, enlarged to the window's columns. The window's left
/// edge must be even. `narrow` is room for the row before that.
template <class Stored>
void widen_chroma(const YuvFrame& frame, const Stored* row, const Rect& window,
                  std::int16_t* HWY_RESTRICT narrow, std::int16_t* HWY_RESTRICT out) {
  const int shift = kLevelBits - frame.bits;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(Levels()));
  const auto centre = [&](const Stored* values, std::int64_t count, std::int16_t* levels) {
    for (std::int64_t x = 0; x < count; x += lanes)
      hn::StoreU(hn::Sub(load_levels(values + x, shift), hn::Set(Levels(), kNeutral)), Levels(), levels + x);
  };
  if (!frame.half_width) return centre(row + window.left, window.width, out);
  const std::int64_t first = window.left / 2;
  const std::int64_t count = divide_up(window.width, 2);
  const std::int64_t before = std::min(first, kReach);
  const std::int64_t after = std::min(frame.width / 2 - first - count, kReach);
  std::int16_t* const levels = narrow + kReach;
  centre(row + first - before, before + count + after, levels - before);
  // The frame's edges repeat.
  for (std::int64_t x = before; x < kReach; ++x) levels[-x - 1] = levels[-x];
  for (std::int64_t x = count + after; x < count + kReach; ++x) levels[x] = levels[x - 1];

  // libswscale cuts off an overshoot here, but no undershoot.
  const LevelVector highest = hn::Set(Levels(), kNeutral);
  for (std::int64_t x = 0; x < count; x += lanes) {
    const auto at = [&](std::int64_t step) { return hn::LoadU(Levels(), levels + x + step); };
    hn::StoreInterleaved2(hn::Min(interpolate(at(1), at(0), at(-1), at(-2)), highest),
                          hn::Min(interpolate(at(-1), at(0), at(1), at(2)), highest), Levels(), out + 2 * x);
  }
  if (window.left > kThird || window.left + window.width <= kThird) return;
  const auto column = [&](std::int64_t x) { return hn::Set(Levels(), levels[x - first]); };
  out[kThird - window.left] =
      hn::GetLane(hn::Min(interpolate(column(2), column(1), column(0), column(0), kWeightsOfThird), highest));
}

/// Keeps the last four widened rows of U and V, so that each is widened once.
template <class Stored>
class ChromaRows {
 public:
  static constexpr std::int64_t kKept = 4;

  /// Rows are `row_pixels` long.
  ChromaRows(const YuvFrame& frame, const Rect& window, std::int64_t row_pixels, Scratch& memory)
      : frame_(frame),
        window_(window),
        row_pixels_(row_pixels),
        levels_(memory.room<std::int16_t>((2 * kKept + 1) * row_pixels + kPadding)) {}

  /// Returns a row of U, which the same row of V follows.
  const std::int16_t* get(std::int64_t row) {
    std::int16_t* const out = levels_ + row % kKept * 2 * row_pixels_;
    if (std::exchange(kept_[row % kKept], row) == row) return out;
    std::int16_t* const narrow = levels_ + 2 * kKept * row_pixels_;
    widen_chroma(frame_, row_of<Stored>(frame_, 1, row), window_, narrow, out);
    widen_chroma(frame_, row_of<Stored>(frame_, 2, row), window_, narrow, out + row_pixels_);
    return out;
  }

  /// Returns the rows that interpolate() takes for a row of a frame that has half as many.
  std::array<const std::int16_t*, kKept> around(std::int64_t y) {
    const std::int64_t direction = y % 2 == 0 ? -1 : 1;
    std::array<const std::int16_t*, kKept> rows{};
    for (std::int64_t tap = 0; tap < kKept; ++tap)
      rows[tap] = get(std::clamp<std::int64_t>(y / 2 + (tap - 1) * direction, 0, frame_.height / 2 - 1));
    return rows;
  }

 private:
  const YuvFrame& frame_;
  Rect window_;
  std::int64_t row_pixels_;
  std::int16_t* levels_;
  std::array<std::int64_t, kKept> kept_{-1, -1, -1, -1};
};

std::int16_t fixed_point(double value, int bits) {
  return static_cast<std::int16_t>(std::lround(std::ldexp(value, bits)));
}

HWY_INLINE LevelVector to_byte(LevelVector sum) {
  return hn::Min(hn::Max(hn::ShiftRight<4>(sum), hn::Zero(Levels())), hn::Set(Levels(), 255));
}

/// The rows of `out` are `row_pixels` long.
template <class Stored>
void convert_rows(const YuvFrame& frame, const YuvMatrix& matrix, const Rect& window, Scratch& memory,
                  std::int64_t row_pixels, std::uint8_t* out) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(Levels()));
  const int shift = kLevelBits - frame.bits;
  const std::int64_t width = window.width;
  const std::int16_t luma = fixed_point(matrix.luma, 13);
  const std::int16_t red_v = fixed_point(matrix.red_v, 13);
  const std::int16_t green_u = fixed_point(matrix.green_u, 13);
  const std::int16_t green_v = fixed_point(matrix.green_v, 13);
  const std::int16_t blue_u = fixed_point(matrix.blue_u, 13);
  // Half a level makes the last shift round to the nearest.
  const LevelVector offset = hn::Set(Levels(), fixed_point(0.5 - matrix.black * matrix.luma, 4));
  const LevelVector opaque = hn::Set(Levels(), -256);
  const bool half_height = frame.half_height;
  ChromaRows<Stored> chroma_rows(frame, window, row_pixels, memory);
  for (std::int64_t y = window.top; y < window.top + window.height; ++y, out += row_pixels * kRgba8Bytes) {
    const auto rows =
        half_height ? chroma_rows.around(y) : std::array<const std::int16_t*, 4>{chroma_rows.get(y)};
    const Weights weights = y == kThird ? kWeightsOfThird : kWeights;
    const auto chroma = [&](std::int64_t x) {
      const auto tap = [&](std::size_t row) { return hn::LoadU(Levels(), rows[row] + x); };
      return half_height ? interpolate(tap(0), tap(1), tap(2), tap(3), weights) : tap(0);
    };
    const Stored* y_row = row_of<Stored>(frame, 0, y) + window.left;
    for (std::int64_t x = 0; x < width; x += lanes) {
      const LevelVector grey = hn::Add(times(load_levels(y_row + x, shift), luma), offset);
      const LevelVector u = chroma(x);
      const LevelVector v = chroma(row_pixels + x);
      const LevelVector red = to_byte(hn::Add(grey, times(v, red_v)));
      const LevelVector green = to_byte(hn::Add(grey, hn::Add(times(u, green_u), times(v, green_v))));
      const LevelVector blue = to_byte(hn::Add(grey, times(u, blue_u)));
      hn::StoreInterleaved2(hn::Or(red, hn::ShiftLeft<8>(green)), hn::Or(blue, opaque), Levels(),
                            reinterpret_cast<std::int16_t*>(out) + 2 * x);
    }
  }
}

Raster convert_window(const YuvFrame& frame, const YuvMatrix& matrix, const Rect& window, Scratch& pixels,
                      Scratch& rows) {
  const std::int64_t extra = window.left % 2;
  const Rect even{window.left - extra, window.top, window.width + extra, window.height};
  const std::int64_t row_pixels = divide_up(even.width, kPadding) * kPadding;
  std::uint8_t* out = pixels.room(row_pixels * even.height * kRgba8Bytes);
  (frame.bits == 8 ? convert_rows<std::uint8_t> : convert_rows<std::uint16_t>)(frame, matrix, even, rows,
                                                                               row_pixels, out);
  return {out + extra * kRgba8Bytes, row_pixels * kRgba8Bytes, kRgba8Bytes};
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(convert_window);

Raster yuv_to_rgba8(const YuvFrame& frame, const YuvMatrix& matrix, const Rect& window, Scratch& pixels,
                    Scratch& rows) {
  return HWY_DYNAMIC_DISPATCH(convert_window)(frame, matrix, window, pixels, rows);
}

}  // namespace stoker::daemon::kernels
#endif
