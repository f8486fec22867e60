#include "daemon/codecs/image/exif.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

namespace stoker::daemon {
namespace {

/// Returns the orientation tag in the first directory of a TIFF structure, or 0 if there is none.
std::size_t orientation_tag(std::string_view tiff) {
  const bool big_endian = tiff.starts_with("MM");
  if (!big_endian && !tiff.starts_with("II")) return 0;
  const auto number = [&](std::size_t offset, std::size_t bytes) {
    std::size_t value = 0;
    if (offset + bytes > tiff.size()) return value;
    for (std::size_t i = 0; i < bytes; ++i) {
      value = value << 8U | static_cast<std::uint8_t>(tiff[offset + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };

  constexpr std::size_t kEntryBytes = 12;
  constexpr std::size_t kOrientation = 0x112;
  constexpr std::size_t kLong = 4;
  const std::size_t directory = number(4, 4);
  const std::size_t entries = number(directory, 2);
  for (std::size_t i = 0; i < entries; ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientation) return number(entry + 8, number(entry + 2, 2) == kLong ? 4 : 2);
  }
  return 0;
}

}  // namespace

Orientation Orientation::from_tag(std::size_t tag) {
  constexpr std::array<Orientation, 9> kByTag{{
      {},
      {},
      {.mirror_x = true},
      {.mirror_x = true, .mirror_y = true},
      {.mirror_y = true},
      {.transpose = true},
      {.mirror_y = true, .transpose = true},
      {.mirror_x = true, .mirror_y = true, .transpose = true},
      {.mirror_x = true, .transpose = true},
  }};
  return tag < kByTag.size() ? kByTag[tag] : Orientation{};
}

Orientation Orientation::from_exif(std::span<const std::uint8_t> exif) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  std::string_view tiff(reinterpret_cast<const char*>(exif.data()), exif.size());
  if (tiff.starts_with(kPrefix)) tiff.remove_prefix(kPrefix.size());
  return from_tag(orientation_tag(tiff));
}

Rect Orientation::stored(Rect window, std::int64_t width, std::int64_t height) const {
  if (transpose) window = {window.top, window.left, window.height, window.width};
  if (mirror_x) window.left = width - window.left - window.width;
  if (mirror_y) window.top = height - window.top - window.height;
  return window;
}

Raster Orientation::make_upright(const Raster& pixels, const Rect& window, Scratch& scratch) const {
  const std::int64_t bytes = pixels.pixel_bytes;
  const std::int64_t last_x = (transpose ? window.height : window.width) - 1;
  const std::int64_t last_y = (transpose ? window.width : window.height) - 1;
  const std::uint8_t* corner = pixels.at(mirror_x ? last_x : 0, mirror_y ? last_y : 0);
  std::int64_t right = mirror_x ? -bytes : bytes;
  std::int64_t down = mirror_y ? -pixels.row_bytes : pixels.row_bytes;
  if (transpose) std::swap(right, down);

  std::uint8_t* out = scratch.room(window.width * window.height * bytes);
  const Raster turned{out, window.width * bytes, bytes};
  // A transposed row takes a pixel from each stored row. In a narrow band, those rows stay in the cache.
  const std::int64_t band = transpose ? 32 : window.width;
  for (std::int64_t left = 0; left < window.width; left += band) {
    const std::int64_t end = std::min(left + band, window.width);
    for (std::int64_t y = 0; y < window.height; ++y) {
      std::uint8_t* const row = out + y * turned.row_bytes;
      for (std::int64_t x = left; x < end; ++x) {
        const std::uint8_t* pixel = corner + y * down + x * right;
        // With a constant size, the usual copy compiles to one move.
        if (bytes == kRgba8Bytes) {
          std::memcpy(row + x * kRgba8Bytes, pixel, kRgba8Bytes);
        } else {
          std::memcpy(row + x * bytes, pixel, bytes);
        }
      }
    }
  }
  return turned;
}

}  // namespace stoker::daemon
