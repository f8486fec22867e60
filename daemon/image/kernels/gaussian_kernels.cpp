#include "daemon/image/kernels/gaussian_kernels.hpp"

#include <algorithm>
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

/// `rows` points at the middle one of the rows that are weighed.
void weigh_rows(const std::uint8_t* const* rows, std::span<const std::uint16_t> weights, std::int64_t count,
                std::uint16_t* HWY_RESTRICT out) {
  for (std::int64_t i = 0; i < count; i += kValues) {
    auto sum = hn::Set(kU16, static_cast<std::uint16_t>(weights.size() / 2));
    for (std::int64_t tap = 0; tap < std::ssize(weights); ++tap) {
      const auto both = hn::Add(hn::PromoteTo(kU16, hn::LoadU(kLevelLanes, rows[-tap] + i)),
                                hn::PromoteTo(kU16, hn::LoadU(kLevelLanes, rows[tap] + i)));
      sum = hn::Add(sum, hn::MulHigh(hn::ShiftLeft<kFraction>(both), hn::Set(kU16, weights[tap])));
    }
    hn::StoreU(sum, kU16, out + i);
  }
}

/// A pixel has `step` values.
void weigh_columns(const std::uint16_t* row, std::int64_t step, std::span<const std::uint16_t> weights,
                   std::int64_t count, std::uint8_t* HWY_RESTRICT out) {
  constexpr hn::RebindToSigned<decltype(kU16)> kSigned;
  for (std::int64_t i = 0; i < count; i += kValues) {
    auto sum = hn::Set(kU16, static_cast<std::uint16_t>(weights.size() / 2 + (1U << (kFraction - 1))));
    for (std::int64_t tap = 0; tap < std::ssize(weights); ++tap) {
      const auto both = hn::Add(hn::LoadU(kU16, row + i - tap * step), hn::LoadU(kU16, row + i + tap * step));
      sum = hn::Add(sum, hn::MulHigh(both, hn::Set(kU16, weights[tap])));
    }
    hn::StoreU(hn::DemoteTo(kLevelLanes, hn::BitCast(kSigned, hn::ShiftRight<kFraction>(sum))), kLevelLanes,
               out + i);
  }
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
