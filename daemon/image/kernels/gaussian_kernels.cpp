#include "daemon/image/kernels/gaussian_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "daemon/image/render/axis_sampling.hpp"

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/gaussian_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// The filter is symmetric, so each weight multiplies the sum of two values. The first weight is half of the
// middle tap's. Values have 7 bits of fraction between the passes, and weights have 16. Each product drops
// its last bits, which loses half a unit on average, so the sums start at that much.

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::uint16_t, 32> kU16;
constexpr hn::Rebind<std::uint8_t, decltype(kU16)> kLevelLanes;
constexpr std::int64_t kValues = hn::MaxLanes(kU16);
constexpr int kFraction = 7;

using Values = hn::Vec<decltype(kU16)>;

/// Calls `use(i, sum)` for each vector of a row, with the sum of `pair(i, tap)` times the tap's weight.
/// `kTaps` is the number of weights, or 0 for any number. A known number stay in registers.
template <std::size_t kTaps, class Pair, class Use>
HWY_INLINE void weigh_with(std::span<const std::uint16_t> weights, std::int64_t count, const Pair& pair,
                           const Use& use) {
  const auto taps = static_cast<std::int64_t>(kTaps != 0 ? kTaps : weights.size());
  std::array<std::uint16_t, kLargestGaussian / 2 + 1> own{};  // The stores cannot alias this copy.
  std::copy_n(weights.begin(), taps, own.begin());
  for (std::int64_t i = 0; i < count; i += kValues) {
    Values sum = hn::Set(kU16, static_cast<std::uint16_t>(taps / 2));
    for (std::int64_t tap = 0; tap < taps; ++tap)
      sum = hn::Add(sum, hn::MulHigh(pair(i, tap), hn::Set(kU16, own[tap])));
    use(i, sum);
  }
}

template <class Pair, class Use>
HWY_INLINE void weigh(std::span<const std::uint16_t> weights, std::int64_t count, const Pair& pair,
                      const Use& use) {
  if (weights.size() == 3) return weigh_with<3>(weights, count, pair, use);
  if (weights.size() == 4) return weigh_with<4>(weights, count, pair, use);
  if (weights.size() == 5) return weigh_with<5>(weights, count, pair, use);
  weigh_with<0>(weights, count, pair, use);
}

/// `rows` points at the middle one of the rows that are weighed.
HWY_FLATTEN void weigh_rows(const std::uint8_t* const* HWY_RESTRICT rows,
                            std::span<const std::uint16_t> weights, std::int64_t count,
                            std::uint16_t* HWY_RESTRICT out) {
  const auto pair = [rows](std::int64_t i, std::int64_t tap) HWY_ATTR {
    return hn::ShiftLeft<kFraction>(hn::Add(hn::PromoteTo(kU16, hn::LoadU(kLevelLanes, rows[-tap] + i)),
                                            hn::PromoteTo(kU16, hn::LoadU(kLevelLanes, rows[tap] + i))));
  };
  weigh(weights, count, pair, [out](std::int64_t i, Values sum) HWY_ATTR { hn::StoreU(sum, kU16, out + i); });
}

/// A pixel has `step` values.
HWY_FLATTEN void weigh_columns(const std::uint16_t* row, std::int64_t step,
                               std::span<const std::uint16_t> weights, std::int64_t count,
                               std::uint8_t* HWY_RESTRICT out) {
  const auto pair = [row, step](std::int64_t i, std::int64_t tap) HWY_ATTR {
    return hn::Add(hn::LoadU(kU16, row + i - tap * step), hn::LoadU(kU16, row + i + tap * step));
  };
  weigh(weights, count, pair, [out](std::int64_t i, Values sum) HWY_ATTR {
    const Values levels = hn::ShiftRight<kFraction>(hn::Add(sum, hn::Set(kU16, 1U << (kFraction - 1))));
    hn::StoreU(hn::DemoteTo(kLevelLanes, hn::BitCast(hn::RebindToSigned<decltype(kU16)>(), levels)),
               kLevelLanes, out + i);
  });
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(weigh_rows);
HWY_EXPORT(weigh_columns);

namespace {

/// Returns the weights from the middle outward. They add up to exactly a half, and the far ones that are too
/// small to show are left out.
std::vector<std::uint16_t> half_of_gaussian(double deviation, std::int64_t taps) {
  std::vector<double> sums{0.5};
  for (std::int64_t tap = 1; tap <= taps / 2; ++tap) {
    const double distance = static_cast<double>(tap) / deviation;
    sums.push_back(sums.back() + std::exp(-distance * distance / 2));
  }
  constexpr std::int64_t kHalf = 1 << 15;
  constexpr std::int64_t kNegligible = 8;
  std::vector<std::uint16_t> weights;
  for (std::int64_t given = 0; given < kHalf; given += weights.back()) {
    const std::int64_t due = std::llrint(sums[weights.size()] / sums.back() * kHalf);
    weights.push_back(static_cast<std::uint16_t>((due + kNegligible >= kHalf ? kHalf : due) - given));
  }
  return weights;
}

/// Returns the position that each position of an axis repeats, once the axis is padded by reflection.
std::vector<std::int32_t> reflected_positions(std::int64_t length, std::int64_t padding) {
  AxisSampling axis;
  axis.reset(length);
  axis.pad(padding, padding, PaddingMode::reflect);
  return axis.map();
}

}  // namespace

Bitmap gaussian_blur(const Bitmap& image, double deviation, std::int64_t taps_across,
                     std::int64_t taps_down) {
  const std::vector<std::uint16_t> across = half_of_gaussian(deviation, taps_across);
  const std::vector<std::uint16_t> down = half_of_gaussian(deviation, taps_down);
  if (across.size() == 1 && down.size() == 1) return image;
  const std::int64_t margin = std::ssize(across) - 1;
  const std::vector<std::int32_t> columns = reflected_positions(image.width, margin);
  std::vector<const std::uint8_t*> rows;
  for (const std::int32_t y : reflected_positions(image.height, std::ssize(down) - 1))
    rows.push_back(image.row(y));

  const std::int64_t step = image.pixel_bytes();
  std::vector<std::uint16_t> padded(std::ssize(columns) * step + Bitmap::kRowUnit);
  std::uint16_t* const row = &padded[margin * step];
  Bitmap out = image.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y) {
    HWY_DYNAMIC_DISPATCH(weigh_rows)(&rows[y + down.size() - 1], down, out.used_bytes(), row);
    for (std::int64_t x = 0; x < margin; ++x) {
      for (const std::int64_t side : {x, margin + image.width + x}) {
        for (std::int64_t c = 0; c < step; ++c) padded[side * step + c] = row[columns[side] * step + c];
      }
    }
    HWY_DYNAMIC_DISPATCH(weigh_columns)(row, step, across, out.used_bytes(), out.row(y));
  }
  return out;
}

}  // namespace stoker::daemon::kernels
#endif
