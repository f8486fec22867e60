#include "daemon/image/kernels/affine_kernels.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/affine_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

// The lanes of a vector hold the bands of one pixel.
constexpr hn::CappedTag<double, 4> kF64;
constexpr hn::Rebind<std::int32_t, decltype(kF64)> kBandI32;
constexpr hn::Rebind<std::uint8_t, decltype(kF64)> kBandU8;
constexpr std::int64_t kBandLanes = hn::MaxLanes(kF64);
using Doubles = hn::Vec<decltype(kF64)>;

/// Interpolates between the `kTaps` values that `value(tap)` gives, at a fraction of the way between the two
/// middle ones. At a fraction of zero, which shears and shifts have along one axis, the result is exactly
/// that value.
template <int kTaps, class Value>
HWY_INLINE Doubles interpolate(double fraction, const Value& value) {
  const Doubles from = value(kTaps / 2 - 1);
  if (fraction == 0) return from;
  const Doubles to = value(kTaps / 2);
  const Doubles t = hn::Set(kF64, fraction);
  if constexpr (kTaps == 2) {
    return hn::Add(from, hn::Mul(hn::Sub(to, from), t));
  } else {
    const Doubles before = value(0);
    const Doubles after = value(3);
    const Doubles fall = hn::Sub(before, from);
    const Doubles square = hn::Sub(hn::Add(hn::Add(fall, fall), to), after);
    const Doubles cube = hn::Sub(after, hn::Add(fall, to));
    const Doubles slope = hn::Add(hn::Sub(to, before), hn::Mul(t, hn::Add(square, hn::Mul(t, cube))));
    return hn::Add(from, hn::Mul(t, slope));
  }
}

/// Where along one axis of the image a run of the result's pixels lie.
struct AxisPositions {
  static constexpr std::int64_t kRun = 64;
  static constexpr std::int32_t kOutside = -2;

  /// `row` is one row of the matrix, and (x, y) the run's first pixel.
  HWY_INLINE void find(const double* row, std::int64_t x, std::int64_t y, std::int64_t length) {
    const Doubles from_y = hn::Set(kF64, row[1] * (static_cast<double>(y) + 0.5));
    Doubles across = hn::Iota(kF64, static_cast<double>(x) + 0.5);
    for (std::int64_t i = 0; i < kRun; i += kBandLanes, across = hn::Add(across, hn::Set(kF64, kBandLanes))) {
      const Doubles at =
          hn::Add(hn::Add(hn::Mul(hn::Set(kF64, row[0]), across), from_y), hn::Set(kF64, row[2]));
      const auto inside =
          hn::And(hn::Ge(at, hn::Zero(kF64)), hn::Lt(at, hn::Set(kF64, static_cast<double>(length))));
      const Doubles centred = hn::Sub(at, hn::Set(kF64, 0.5));
      const Doubles whole = hn::Floor(centred);
      hn::StoreU(hn::Sub(centred, whole), kF64, &fractions[i]);
      hn::StoreU(hn::DemoteTo(kBandI32, hn::IfThenElse(inside, whole, hn::Set(kF64, kOutside))), kBandI32,
                 &pixels[i]);
    }
  }

  std::array<std::int32_t, kRun> pixels;  ///< The last pixel whose centre is not past the position.
  std::array<double, kRun> fractions;
};

/// Writes one pixel. `address(column, row)` gives the source pixel of a tap.
template <int kTaps, std::int64_t kBands, class Address>
HWY_INLINE void warp_pixel(double across, double down, const Address& address, std::uint8_t* out) {
  std::array<std::uint8_t, kRgba8Bytes> pixel{};
  for (std::int64_t band = 0; band < kBands; band += kBandLanes) {
    const Doubles value = interpolate<kTaps>(down, [&](int row) HWY_ATTR {
      return interpolate<kTaps>(across, [&](int column) HWY_ATTR {
        return hn::PromoteTo(kF64, hn::PromoteTo(kBandI32, hn::LoadU(kBandU8, address(column, row) + band)));
      });
    });
    hn::StoreU(hn::DemoteTo(kBandU8, hn::DemoteTo(kBandI32, value)), kBandU8, &pixel[band]);
  }
  std::memcpy(out, pixel.data(), kBands);
}

template <int kTaps, std::int64_t kBands>
HWY_FLATTEN void warp_bands(const Bitmap& in, const AffineMatrix& matrix, const Bitmap& out) {
  constexpr std::int64_t kPixelBytes = kBands == 1 ? 1 : kRgba8Bytes;
  // These copies cannot be aliased by the stores.
  const Raster source{in.data, in.row_bytes, kPixelBytes};
  const std::int64_t width = in.width;
  const std::int64_t height = in.height;
  AxisPositions u{};
  AxisPositions v{};
  for (std::int64_t y = 0; y < out.height; ++y) {
    for (std::int64_t x = 0; x < out.width; x += AxisPositions::kRun) {
      u.find(matrix.data(), x, y, width);
      v.find(matrix.data() + 3, x, y, height);
      std::uint8_t* to = out.at(x, y);
      for (std::int64_t i = 0, run = std::min(AxisPositions::kRun, out.width - x); i < run;
           ++i, to += kPixelBytes) {
        const std::int64_t left = u.pixels[i] - (kTaps / 2 - 1);
        const std::int64_t top = v.pixels[i] - (kTaps / 2 - 1);
        if (HWY_LIKELY((left | top | (width - kTaps - left) | (height - kTaps - top)) >= 0)) {
          const Raster taps = source.from({left, top, kTaps, kTaps});
          const auto address = [&](int column, int row) { return taps.at(column, row); };
          warp_pixel<kTaps, kBands>(u.fractions[i], v.fractions[i], address, to);
        } else if (u.pixels[i] != AxisPositions::kOutside && v.pixels[i] != AxisPositions::kOutside) {
          const auto address = [&](int column, int row) {
            return source.at(std::clamp<std::int64_t>(left + column, 0, width - 1),
                             std::clamp<std::int64_t>(top + row, 0, height - 1));
          };
          warp_pixel<kTaps, kBands>(u.fractions[i], v.fractions[i], address, to);
        }
      }
    }
  }
}

template <int kTaps>
void warp_with(const Bitmap& in, const AffineMatrix& matrix, const Bitmap& out) {
  if (in.bands == 1) return warp_bands<kTaps, 1>(in, matrix, out);
  in.bands == 3 ? warp_bands<kTaps, 3>(in, matrix, out) : warp_bands<kTaps, 4>(in, matrix, out);
}

void warp_smoothly(const Bitmap& in, const AffineMatrix& matrix, Filter filter, const Bitmap& out) {
  filter == Filter::bilinear ? warp_with<2>(in, matrix, out) : warp_with<4>(in, matrix, out);
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(warp_smoothly);

namespace {

/// Pillow finds the nearest pixels in fixed point, with this many bits of fraction.
constexpr int kFractionBits = 16;

template <std::int64_t kPixelBytes>
void warp_to_nearest(const Bitmap& in, const AffineMatrix& m, const Bitmap& out) {
  const auto fixed = [](double value) {
    return static_cast<std::int64_t>(std::floor(value * (1 << kFractionBits) + 0.5));
  };
  const Raster source{in.data, in.row_bytes, kPixelBytes};
  const auto width = static_cast<std::uint64_t>(in.width) << kFractionBits;
  const auto height = static_cast<std::uint64_t>(in.height) << kFractionBits;
  const std::int64_t u_step = fixed(m[0]);
  const std::int64_t v_step = fixed(m[3]);
  for (std::int64_t y = 0; y < out.height; ++y) {
    std::int64_t u = fixed(m[2] + m[0] * 0.5 + m[1] * 0.5) + y * fixed(m[1]);
    std::int64_t v = fixed(m[5] + m[3] * 0.5 + m[4] * 0.5) + y * fixed(m[4]);
    std::uint8_t* const end = out.at(out.width, y);
    for (std::uint8_t* to = out.row(y); to != end; to += kPixelBytes, u += u_step, v += v_step) {
      if (static_cast<std::uint64_t>(u) < width && static_cast<std::uint64_t>(v) < height)
        std::memcpy(to, source.at(u >> kFractionBits, v >> kFractionBits), kPixelBytes);
    }
  }
}

template <std::int64_t kPixelBytes>
void pick_row(const std::uint8_t* in, const std::vector<std::int64_t>& columns, std::uint8_t* out) {
  for (const std::int64_t column : columns) {
    if (column >= 0) std::memcpy(out, in + column * kPixelBytes, kPixelBytes);
    out += kPixelBytes;
  }
}

}  // namespace

bool can_warp(const AffineMatrix& matrix, std::int64_t width, std::int64_t height) {
  // Beyond 2^15 Pillow leaves fixed point, and close to that its sums may overflow.
  constexpr double kLimit = 32000;
  for (const std::size_t row : {0, 3}) {
    const double reach = std::abs(matrix[row]) * static_cast<double>(width) +
                         std::abs(matrix[row + 1]) * static_cast<double>(height) + std::abs(matrix[row + 2]);
    if (std::isnan(reach) || reach > kLimit) return false;
  }
  return true;
}

void warp(const Bitmap& image, const AffineMatrix& matrix, Filter filter, const Bitmap& out) {
  if (filter != Filter::nearest) {
    HWY_DYNAMIC_DISPATCH(warp_smoothly)(image, matrix, filter, out);
  } else if (matrix[1] == 0 && matrix[3] == 0) {
    pick(image, nearest_sources(matrix[2], matrix[0], out.width, image.width),
         nearest_sources(matrix[5], matrix[4], out.height, image.height), out);
  } else {
    (image.bands == 1 ? warp_to_nearest<1> : warp_to_nearest<kRgba8Bytes>)(image, matrix, out);
  }
}

std::vector<std::int64_t> nearest_sources(double origin, double step, std::int64_t count,
                                          std::int64_t length) {
  std::vector<std::int64_t> sources(count);
  // Pillow adds up the steps, which rounds otherwise than a product would.
  double at = origin + step * 0.5;
  for (std::int64_t& source : sources) {
    source = at >= 0 && at < static_cast<double>(length) ? static_cast<std::int64_t>(at) : -1;
    at += step;
  }
  return sources;
}

void pick(const Bitmap& image, const std::vector<std::int64_t>& columns,
          const std::vector<std::int64_t>& rows, const Bitmap& out) {
  for (std::int64_t y = 0; y < out.height; ++y) {
    if (rows[y] >= 0)
      (image.bands == 1 ? pick_row<1> : pick_row<kRgba8Bytes>)(image.row(rows[y]), columns, out.row(y));
  }
}

}  // namespace stoker::daemon::kernels
#endif
