#include "daemon/image/kernels/band_kernels.hpp"

#include <algorithm>

#include "daemon/codecs/image/rgba8.hpp"

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/band_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

void extract_row(const std::uint8_t* in, std::int64_t width, int band, std::uint8_t* out) {
  for (std::int64_t x = 0; x < width; x += kLanes) {
    const Ints values = byte_of<0>(hn::ShiftRightSame(load_words(kI32, in + x * kRgba8Bytes), 8 * band));
    hn::StoreU(hn::DemoteTo(kQuarterU8, values), kQuarterU8, out + x);
  }
}

void merge_row(std::span<const Bitmap> bands, std::int64_t y, std::uint8_t padding, std::uint8_t* out) {
  const std::array rows{bands[0].row(y), bands[1].row(y), bands[2].row(y), bands.back().row(y)};
  const std::int64_t width = bands[0].width;
  for (std::int64_t x = 0; x < width; x += kLanes) {
    const auto load = [&](int band)
                          HWY_ATTR { return hn::PromoteTo(kI32, hn::LoadU(kQuarterU8, rows[band] + x)); };
    const Ints last = bands.size() == 4 ? load(3) : hn::Set(kI32, padding);
    store_words(join_bytes(load(0), load(1), load(2), last), out + x * kRgba8Bytes);
  }
}

void mirror_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  std::int64_t x = 0;
  for (; x + kLanes <= width; x += kLanes)
    store_words(hn::Reverse(kI32, load_words(kI32, in + (width - x - kLanes) * kRgba8Bytes)),
                out + x * kRgba8Bytes);
  for (; x < width; ++x) std::copy_n(in + (width - 1 - x) * kRgba8Bytes, kRgba8Bytes, out + x * kRgba8Bytes);
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(extract_row);
HWY_EXPORT(merge_row);
HWY_EXPORT(mirror_row);

namespace {

/// Goes through the image in strips, so that the rows which it reads stay in the CPU's cache.
template <std::int64_t kPixelBytes>
void transpose_pixels(const Bitmap& in, const Bitmap& out) {
  constexpr std::int64_t kStrip = 16;
  for (std::int64_t top = 0; top < in.height; top += kStrip) {
    for (std::int64_t x = 0; x < in.width; ++x) {
      for (std::int64_t y = top; y < std::min(top + kStrip, in.height); ++y)
        std::copy_n(in.row(y) + x * kPixelBytes, kPixelBytes, out.row(x) + y * kPixelBytes);
    }
  }
}

}  // namespace

Bitmap band_of(const Bitmap& image, std::int64_t band) {
  if (image.bands == 1) return image;
  Bitmap out = Bitmap::make(image.width, image.height, 1);
  for (std::int64_t y = 0; y < out.height; ++y)
    HWY_DYNAMIC_DISPATCH(extract_row)(image.row(y), out.width, static_cast<int>(band), out.row(y));
  return out;
}

Bitmap merge_bands(std::span<const Bitmap> bands, std::uint8_t padding) {
  Bitmap out = Bitmap::make(bands[0].width, bands[0].height, std::ssize(bands));
  for (std::int64_t y = 0; y < out.height; ++y)
    HWY_DYNAMIC_DISPATCH(merge_row)(bands, y, padding, out.row(y));
  return out;
}

Bitmap mirror(const Bitmap& image) {
  Bitmap out = image.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y) {
    if (image.bands == 1) {
      std::reverse_copy(image.row(y), image.row(y) + out.width, out.row(y));
    } else {
      HWY_DYNAMIC_DISPATCH(mirror_row)(image.row(y), out.width, out.row(y));
    }
  }
  return out;
}

Bitmap turn_upside_down(const Bitmap& image) {
  Bitmap out = image.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y)
    std::copy_n(image.row(out.height - 1 - y), out.used_bytes(), out.row(y));
  return out;
}

Bitmap transpose(const Bitmap& image) {
  Bitmap out = Bitmap::make(image.height, image.width, image.bands);
  (image.bands == 1 ? transpose_pixels<1> : transpose_pixels<kRgba8Bytes>)(image, out);
  return out;
}

void pack_bands(const Bitmap& image, std::uint8_t* out) {
  for (std::int64_t y = 0; y < image.height; ++y, out += image.width * image.bands) {
    if (image.bands == image.pixel_bytes()) {
      std::copy_n(image.row(y), image.used_bytes(), out);
    } else {
      pack_rgba8(image.row(y), image.width, 0, image.bands, out);
    }
  }
}

}  // namespace stoker::daemon::kernels
#endif
