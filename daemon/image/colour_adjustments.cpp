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

/// Blends each value with one grey, as kernels::blend would.
Bitmap blend_with_level(const Bitmap& image, std::uint8_t grey, float factor) {
  std::vector<std::uint8_t> table(image.bands * kLevels);
  for (int level = 0; level < kLevels; ++level) {
    const auto blended = static_cast<int>(
        static_cast<float>(grey) + std::clamp(factor * static_cast<float>(level - grey), -256.F, 256.F));
    table[level] = static_cast<std::uint8_t>(std::clamp(blended, 0, 255));
  }
  for (std::int64_t band = 1; band < image.bands; ++band)
    std::copy_n(table.data(), kLevels, &table[band * kLevels]);
  return kernels::look_up(image, table);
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

Bitmap remove_colour(const Bitmap& image) { return adjust_saturation(image, 0); }

Bitmap adjust_brightness(const Bitmap& image, float factor) { return blend_with_level(image, 0, factor); }

Bitmap adjust_contrast(const Bitmap& image, float factor) {
  const std::int64_t count = image.width * image.height;
  return blend_with_level(
      image, static_cast<std::uint8_t>((2 * kernels::sum_of_grey(image) + count) / (2 * count)), factor);
}

Bitmap adjust_saturation(const Bitmap& image, float factor) {
  return image.bands == 1 ? image : kernels::blend_with_grey(image, factor);
}

Bitmap adjust_sharpness(const Bitmap& image, float factor) {
  std::array<float, 9> smooth{};
  smooth.fill(1.F / 13);
  smooth[4] = 5.F / 13;
  return kernels::blend(kernels::convolve(image, smooth, 0), image, factor);
}

Bitmap shift_hue(const Bitmap& image, std::uint8_t levels) {
  return image.bands == 1 ? image : kernels::add_to_hue(image, levels);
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
