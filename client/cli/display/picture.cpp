#include "client/cli/display/picture.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <stoker/errors.hpp>

namespace stoker::cli {
namespace {

constexpr std::int64_t kSampleGap = 8;
constexpr std::int64_t kFieldGap = 2;
constexpr Rgb kBackground{128, 128, 128};

}  // namespace

void Picture::paste(const Picture& tile, std::int64_t top, std::int64_t left) {
  for (std::int64_t y = 0; y < tile.height; ++y)
    std::copy_n(tile.pixels.begin() + y * tile.width, tile.width, &at(top + y, left));
}

Rgb distinct_colour(double index) {
  constexpr double kGoldenTurn = 0.618033988749895;
  const double hue = 6 * std::fmod(index * kGoldenTurn, 1);
  const auto level = [&](double from) {
    const double sector = std::fmod(from + hue, 6);
    return static_cast<std::uint8_t>(240 - 190 * std::clamp(std::min(sector, 4 - sector), 0.0, 1.0));
  };
  return {level(5), level(3), level(1)};
}

Picture make_grid(const std::vector<std::vector<Picture>>& samples) {
  std::int64_t height = 0;
  std::vector<std::int64_t> widths(samples.at(0).size());
  for (const std::vector<Picture>& fields : samples) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      height = std::max(height, fields[field].height);
      widths[field] = std::max(widths[field], fields[field].width);
    }
  }
  std::int64_t cell_width = kSampleGap - kFieldGap;
  for (const std::int64_t width : widths) cell_width += width + kFieldGap;
  const std::int64_t cell_height = height + kSampleGap;

  // Choose the rows for a roughly square grid, and then the fewest columns that they allow.
  const std::int64_t count = std::ssize(samples);
  const std::int64_t rows =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(std::sqrt(static_cast<double>(count * cell_width) /
                                                                   static_cast<double>(cell_height))),
                               1, count);
  const std::int64_t columns = (count + rows - 1) / rows;
  Picture grid((count + columns - 1) / columns * cell_height + kSampleGap, columns * cell_width + kSampleGap,
               kBackground);
  for (std::int64_t index = 0; index < count; ++index) {
    const std::int64_t top = kSampleGap + index / columns * cell_height;
    std::int64_t left = kSampleGap + index % columns * cell_width;
    for (std::size_t field = 0; field < widths.size(); left += widths[field++] + kFieldGap) {
      grid.paste(samples[static_cast<std::size_t>(index)][field], top, left);
    }
  }
  return grid;
}

std::string encode_png(const Picture& picture) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(picture.width);
  image.height = static_cast<png_uint_32>(picture.height);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0, nullptr) == 0)
    throw Error(std::string("cannot encode the picture: ") + image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace stoker::cli
