#include "daemon/image/colour_adjustments.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "daemon/image/kernels/band_kernels.hpp"
#include "daemon/image/kernels/colour_kernels.hpp"

namespace stoker::daemon {
namespace {

/// Returns an image of one grey with the size of another. All its rows are the same memory.
Bitmap flat_like(const Bitmap& image, std::uint8_t level) {
  Bitmap flat = Bitmap::make(image.width, 1, image.bands);
  std::fill_n(flat.data, flat.row_bytes, level);
  for (std::int64_t x = 0; x < flat.width; ++x) flat.at(x, 0)[3] = 255;
  flat.height = image.height;
  flat.row_bytes = 0;
  return flat;
}

}  // namespace

Bitmap grey_to_rgb(const Bitmap& grey) { return kernels::merge_bands(std::array{grey, grey, grey}, 255); }

Bitmap adjust_brightness(const Bitmap& image, float factor) {
  return kernels::blend(flat_like(image, 0), image, factor);
}

Bitmap adjust_contrast(const Bitmap& image, float factor) {
  const Bitmap grey = kernels::to_grey(image);
  std::int64_t sum = 0;
  for (std::int64_t y = 0; y < grey.height; ++y)
    sum += std::accumulate(grey.row(y), grey.at(grey.width, y), 0U);
  const std::int64_t count = grey.width * grey.height;
  return kernels::blend(flat_like(image, static_cast<std::uint8_t>((2 * sum + count) / (2 * count))), image,
                        factor);
}

Bitmap adjust_saturation(const Bitmap& image, float factor) {
  return kernels::blend(grey_to_rgb(kernels::to_grey(image)), image, factor);
}

Bitmap shift_hue(const Bitmap& image, std::uint8_t levels) {
  return kernels::hsv_to_rgb(kernels::rgb_to_hsv(image), levels);
}

}  // namespace stoker::daemon
