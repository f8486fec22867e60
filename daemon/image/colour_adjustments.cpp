#include "daemon/image/colour_adjustments.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "daemon/image/kernels/band_kernels.hpp"
#include "daemon/image/kernels/colour_kernels.hpp"
#include "daemon/image/kernels/convolution_kernels.hpp"
#include "daemon/image/value_map.hpp"

namespace stoker::daemon {
namespace {

/// Returns an image of one grey with the size of another. All its rows are the same memory.
Bitmap flat_like(const Bitmap& image, std::uint8_t level) {
  Bitmap flat = Bitmap::make(image.width, 1, image.bands);
  std::fill_n(flat.data, flat.row_bytes, level);
  for (std::int64_t x = 0; x < flat.width && flat.bands > 1; ++x) flat.at(x, 0)[3] = 255;
  flat.height = image.height;
  flat.row_bytes = 0;
  return flat;
}

using Counts = std::span<const std::int64_t>;
using Table = std::span<std::uint8_t>;

/// Maps each band through a table, which starts as the identity. `edit` gets the band's histogram, and the
/// lowest and the highest level in it, unless those are the same.
template <class Edit>
Bitmap map_by_histogram(const Bitmap& image, const Edit& edit) {
  const std::vector<std::int64_t> histogram = kernels::histogram(image);
  std::vector<std::uint8_t> tables(histogram.size());
  std::iota(tables.begin(), tables.end(), 0);
  for (std::int64_t band = 0; band < image.bands; ++band) {
    const Counts counts = Counts(histogram).subspan(band * kLevels, kLevels);
    int lowest = 0;
    int highest = kLevels - 1;
    while (counts[lowest] == 0) ++lowest;
    while (counts[highest] == 0) --highest;
    if (lowest < highest) edit(Table(tables).subspan(band * kLevels, kLevels), counts, lowest, highest);
  }
  return kernels::look_up(image, tables);
}

}  // namespace

Bitmap grey_to_rgb(const Bitmap& grey) { return kernels::merge_bands(std::array{grey, grey, grey}, 255); }

Bitmap remove_colour(const Bitmap& image) {
  return image.bands == 1 ? image : grey_to_rgb(kernels::to_grey(image));
}

Bitmap adjust_brightness(const Bitmap& image, float factor) {
  return kernels::blend(flat_like(image, 0), image, factor);
}

Bitmap adjust_contrast(const Bitmap& image, float factor) {
  const Bitmap grey = image.bands == 1 ? image : kernels::to_grey(image);
  std::int64_t sum = 0;
  for (std::int64_t y = 0; y < grey.height; ++y)
    sum += std::accumulate(grey.row(y), grey.at(grey.width, y), 0U);
  const std::int64_t count = grey.width * grey.height;
  return kernels::blend(flat_like(image, static_cast<std::uint8_t>((2 * sum + count) / (2 * count))), image,
                        factor);
}

Bitmap adjust_saturation(const Bitmap& image, float factor) {
  return kernels::blend(remove_colour(image), image, factor);
}

Bitmap adjust_sharpness(const Bitmap& image, float factor) {
  std::array<float, 9> smooth{};
  smooth.fill(1.F / 13);
  smooth[4] = 5.F / 13;
  return kernels::blend(kernels::convolve(image, smooth, 0), image, factor);
}

Bitmap shift_hue(const Bitmap& image, std::uint8_t levels) {
  return image.bands == 1 ? image : kernels::hsv_to_rgb(kernels::rgb_to_hsv(image), levels);
}

Bitmap stretch_contrast(const Bitmap& image) {
  return map_by_histogram(image, [](Table table, Counts /*counts*/, int lowest, int highest) {
    const double gain = 255.0 / (highest - lowest);
    for (int level = lowest; level <= highest; ++level)
      table[level] = static_cast<std::uint8_t>(level * gain - lowest * gain);
  });
}

Bitmap equalize(const Bitmap& image) {
  return map_by_histogram(image, [&](Table table, Counts counts, int lowest, int highest) {
    const std::int64_t per_level = (image.width * image.height - counts[highest]) / 255;
    if (per_level == 0) return;
    std::int64_t darker = 0;
    for (int level = lowest; level <= highest; darker += counts[level++])
      table[level] =
          static_cast<std::uint8_t>(std::min<std::int64_t>((darker + per_level / 2) / per_level, 255));
  });
}

}  // namespace stoker::daemon
