#include "daemon/image/bitmap_geometry.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "common/errors.hpp"
#include "daemon/codecs/image/rgba8.hpp"
#include "daemon/image/kernels/resize_kernels.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using ChangeFrame = std::function<Bitmap(const Bitmap&)>;

/// Changes the frames with a function that blends pixels. As in Pillow, alpha is premultiplied meanwhile.
void blend_frames(PendingImage& image, std::string_view what, std::string_view remedy,
                  const ChangeFrame& change) {
  if (!image.fits_bitmap()) {
    throw common::BadSample(proto::concat(what, " takes uint8 images of 1, 3 or 4 channels, not ",
                                          name(image.dtype()), " ", to_string(image.shape()), ": ", remedy));
  }
  if (!image.plan().alpha) return image.change_frames(change);
  image.change_frames([&](const Bitmap& frame) {
    const Bitmap premultiplied = copy_of(frame);
    for (std::int64_t y = 0; y < frame.height; ++y) premultiply(premultiplied.row(y), frame.width, 3);
    Bitmap result = change(premultiplied);
    for (std::int64_t y = 0; y < result.height; ++y) unpremultiply(result.row(y), result.width, 3);
    return result;
  });
}

/// Throws BadSample unless every position that the matrix gives fits the kernels' fixed-point numbers.
void check_reach(const kernels::AffineMatrix& matrix) {
  constexpr double kLargestFactor = 0x1p16;
  constexpr double kLargestOffset = 0x1p44;
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    if (std::abs(matrix[i]) <= (i % 3 == 2 ? kLargestOffset : kLargestFactor)) continue;
    throw common::BadSample("the warp leaves nothing of the image: choose a larger scale or a smaller shear");
  }
}

/// Warps an image of any dtype and channels with the nearest filter. It warps a bitmap of the pixels'
/// indices, which count from 1 so that 0 means the fill, and then copies the pixels that those name.
void warp_any_pixels(PendingImage& image, const kernels::AffineMatrix& matrix, Size to,
                     std::span<const double> fill) {
  const MutableRaster source = image.mutable_raster();
  const auto [height, width] = source.size;
  const Bitmap numbers = Bitmap::make(width, height, 4);
  const auto row_of = [](const Bitmap& bitmap, std::int64_t y) {
    return reinterpret_cast<std::uint32_t*>(bitmap.row(y));
  };
  for (std::int64_t y = 0; y < height; ++y)
    std::iota(row_of(numbers, y), row_of(numbers, y) + width, static_cast<std::uint32_t>(y * width + 1));
  const Bitmap chosen = black_bitmap(to.width, to.height, 4);
  kernels::warp(numbers, matrix, Filter::nearest, chosen);

  const std::int64_t pixel_bytes = source.channels * bytes_of(source.dtype);
  const Bitmap out = Bitmap::make(to.width * pixel_bytes, to.height * source.frames, 1);
  for (std::int64_t y = 0; y < out.height; ++y) {
    image.fill_pixels(fill, out.row(y), to.width, pixel_bytes);
    const std::uint8_t* frame = source.data + y / to.height * height * width * pixel_bytes;
    const std::uint32_t* row = row_of(chosen, y % to.height);
    for (std::int64_t x = 0; x < to.width; ++x) {
      if (row[x] != 0)
        std::memcpy(out.at(x * pixel_bytes, y), frame + (row[x] - 1) * pixel_bytes, pixel_bytes);
    }
  }
  image.replace(out, to);
}

}  // namespace

void resize_exactly(PendingImage& image, Size to, Filter filter) {
  blend_frames(image, "a resize with exact", "leave exact out", [&](const Bitmap& frame) {
    const AxisResize across{frame.width, 0, static_cast<float>(frame.width), to.width, filter};
    const AxisResize down{frame.height, 0, static_cast<float>(frame.height), to.height, filter};
    const Interval columns = across.sources_of({0, to.width});
    const Interval rows = down.sources_of({0, to.height});
    const Bitmap read = frame.window({columns.first, rows.first, columns.count, rows.count});
    return kernels::resize_down(kernels::resize_across(read, across, {0, to.width}), down, {0, to.height});
  });
}

void warp_pixels(PendingImage& image, const kernels::AffineMatrix& matrix, Size to, Filter filter,
                 std::span<const double> fill) {
  check_reach(matrix);
  const ChangeFrame warp = [&](const Bitmap& frame) {
    Bitmap out = Bitmap::make(to.width, to.height, frame.bands);
    image.fill_pixels(fill, out.data, out.row_bytes / out.pixel_bytes() * out.height, out.pixel_bytes());
    kernels::warp(frame, matrix, filter, out);
    return out;
  };
  if (filter != Filter::nearest)
    return blend_frames(image, "a warp that interpolates",
                        "put it before normalize and cast, or choose \"nearest\"", warp);
  image.fits_bitmap() ? image.change_frames(warp) : warp_any_pixels(image, matrix, to, fill);
}

}  // namespace stoker::daemon
