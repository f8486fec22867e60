#include "daemon/image/kernels/convolution_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/convolution_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<decltype(kI32)> kU32;
using Words = hn::Vec<decltype(kU32)>;

/// The sums of each lane's even bytes and of its odd bytes, each in 16 bits.
struct ByteSums {
  HWY_INLINE ByteSums() : even(hn::Zero(kU32)), odd(hn::Zero(kU32)) {}

  HWY_INLINE void add(const std::uint8_t* in) {
    const Words words = load_words(kU32, in);
    const Words mask = hn::Set(kU32, 0x00ff00ff);
    even = hn::Add(even, hn::And(words, mask));
    odd = hn::Add(odd, hn::And(hn::ShiftRight<8>(words), mask));
  }

  template <int kByte>
  [[nodiscard]] HWY_INLINE Words of() const {
    const Words both = kByte % 2 == 0 ? even : odd;
    return kByte < 2 ? hn::And(both, hn::Set(kU32, 0xffff)) : hn::ShiftRight<16>(both);
  }

  Words even;
  Words odd;
};

template <int kByte>
HWY_INLINE Words box_mean(const ByteSums& inside, const ByteSums& ends, Words inside_weight,
                          Words end_weight) {
  const Words sum =
      hn::Add(hn::Mul(inside.of<kByte>(), inside_weight), hn::Mul(ends.of<kByte>(), end_weight));
  return hn::ShiftRight<24>(hn::Add(sum, hn::Set(kU32, 1U << 23U)));
}

/// Averages the runs of bytes that start at the taps. The first and the last are the box's ends.
void box_row(std::span<const std::uint8_t* const> taps, float radius, std::int64_t bytes,
             std::uint8_t* HWY_RESTRICT out) {
  constexpr std::uint32_t kOne = 1U << 24U;
  const auto each = static_cast<std::uint32_t>(static_cast<float>(kOne) / (radius * 2 + 1));
  const Words inside_weight = hn::Set(kU32, each);
  const Words end_weight = hn::Set(kU32, (kOne - static_cast<std::uint32_t>(taps.size() - 2) * each) / 2);
  for (std::int64_t i = 0; i < bytes; i += kVectorBytes) {
    ByteSums ends;
    ends.add(taps.front() + i);
    ends.add(taps.back() + i);
    ByteSums inside;
    for (std::size_t tap = 1; tap + 1 < taps.size(); ++tap) inside.add(taps[tap] + i);
    store_words(join_bytes(box_mean<0>(inside, ends, inside_weight, end_weight),
                           box_mean<1>(inside, ends, inside_weight, end_weight),
                           box_mean<2>(inside, ends, inside_weight, end_weight),
                           box_mean<3>(inside, ends, inside_weight, end_weight)),
                out + i);
  }
}

/// Writes the row's pixels from the second on. It overwrites the last one, and some bytes after it.
void convolve_row(const Bitmap& in, std::int64_t y, const std::array<float, 9>& weights, float offset,
                  std::uint8_t* HWY_RESTRICT out) {
  const std::int64_t step = in.pixel_bytes();
  const std::array rows{in.row(y + 1), in.row(y), in.row(y - 1)};
  alignas(16) static constexpr std::array<std::int32_t, kRgba8Bytes> kNoPadding{255, 255, 255, 0};
  for (std::int64_t i = 0; i < (in.width - 2) * step; i += kLanes) {
    Floats sum = hn::Set(kF32, offset + 0.5F);
    for (std::int64_t row = 0; row < 3; ++row) {
      const auto term = [&](std::int64_t column) HWY_ATTR {
        const Ints levels = hn::PromoteTo(kI32, hn::LoadU(kQuarterU8, rows[row] + i + column * step));
        return hn::Mul(hn::ConvertTo(kF32, levels), hn::Set(kF32, weights[3 * row + column]));
      };
      sum = hn::Add(sum, hn::Add(hn::Add(term(0), term(1)), term(2)));
    }
    Ints levels = truncate_to_level(sum);
    if (in.bands == 3) levels = hn::And(levels, hn::LoadDup128(kI32, &kNoPadding[i % kRgba8Bytes]));
    hn::StoreU(hn::DemoteTo(kQuarterU8, levels), kQuarterU8, out + step + i);
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(box_row);
HWY_EXPORT(convolve_row);

namespace {

/// Returns how many pixels to each side a box reads.
std::int64_t reach_of(float radius) { return static_cast<std::int64_t>(radius) + 1; }

Bitmap blur_across(const Bitmap& image, float radius, int passes) {
  const std::int64_t reach = reach_of(radius);
  // The passes go back and forth between two rows, in which the pixels at the edges are repeated.
  const Bitmap padded = Bitmap::make(image.width + 2 * reach + Bitmap::kRowUnit, 2, image.bands);
  std::array<std::vector<const std::uint8_t*>, 2> taps;
  for (std::int64_t x = 0; x <= 2 * reach; ++x) {
    for (const int row : {0, 1}) taps.at(row).push_back(padded.at(x, row));
  }
  Bitmap out = image.make_alike();
  const std::int64_t step = image.pixel_bytes();
  for (std::int64_t y = 0; y < out.height; ++y) {
    std::copy_n(image.row(y), out.used_bytes(), padded.at(reach, 0));
    for (int pass = 0; pass < passes; ++pass) {
      std::uint8_t* const first = padded.at(reach, pass % 2);
      std::uint8_t* const end = first + out.used_bytes();
      for (std::int64_t i = 0; i < reach * step; ++i) {
        first[-1 - i] = first[step - 1 - i];
        end[i] = end[i - step];
      }
      std::uint8_t* const to = pass + 1 == passes ? out.row(y) : padded.at(reach, 1 - pass % 2);
      HWY_DYNAMIC_DISPATCH(box_row)(taps.at(pass % 2), radius, out.used_bytes(), to);
    }
  }
  return out;
}

Bitmap blur_down(const Bitmap& image, float radius) {
  const std::int64_t reach = reach_of(radius);
  std::vector<const std::uint8_t*> rows;
  for (std::int64_t y = -reach; y < image.height + reach; ++y)
    rows.push_back(image.row(std::clamp<std::int64_t>(y, 0, image.height - 1)));
  Bitmap out = image.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y) {
    const auto taps = std::span(rows).subspan(y, 2 * reach + 1);
    HWY_DYNAMIC_DISPATCH(box_row)(taps, radius, out.used_bytes(), out.row(y));
  }
  return out;
}

}  // namespace

// This is the extended box filter of Gwosdek and others, "Theoretical foundations of Gaussian convolution by
// extended box filtering" (2011), in the precision that Pillow computes it with.
float box_radius_for(float deviation, int passes) {
  const float variance = deviation * deviation / static_cast<float>(passes);
  const auto ideal_width = static_cast<float>(std::sqrt(12.0 * variance + 1));
  const auto whole = static_cast<float>(std::floor((ideal_width - 1.0) / 2));
  const float next = whole + 1;
  return whole + (2 * whole + 1) * (whole * next - 3 * variance) / (6 * (variance - next * next));
}

Bitmap box_blur(const Bitmap& image, float radius_across, float radius_down, int passes) {
  Bitmap out = radius_across == 0 ? image : blur_across(image, radius_across, passes);
  for (int pass = 0; pass < passes && radius_down != 0; ++pass) out = blur_down(out, radius_down);
  return out;
}

Bitmap convolve(const Bitmap& image, const std::array<float, 9>& weights, float offset) {
  if (image.width < 3 || image.height < 3) return image;
  Bitmap out = image.make_alike();
  // Whatever a row writes past its end lands in the next row, before that is written.
  for (std::int64_t y = 0; y < out.height; ++y) {
    if (y == 0 || y + 1 == out.height) {
      std::copy_n(image.row(y), out.used_bytes(), out.row(y));
      continue;
    }
    HWY_DYNAMIC_DISPATCH(convolve_row)(image, y, weights, offset, out.row(y));
    for (const std::int64_t x : {std::int64_t{0}, out.width - 1})
      std::copy_n(image.at(x, y), out.pixel_bytes(), out.at(x, y));
  }
  return out;
}

}  // namespace stoker::daemon::kernels
#endif
