#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace stoker::cli {

using Rgb = std::array<std::uint8_t, 3>;

struct Picture {
  Picture(std::int64_t rows, std::int64_t columns, Rgb fill = {})
      : height(rows), width(columns), pixels(static_cast<std::size_t>(rows * columns), fill) {}

  Rgb& at(std::int64_t y, std::int64_t x) { return pixels[static_cast<std::size_t>(y * width + x)]; }
  /// Copies another picture, which must fit, into this one.
  void paste(const Picture& tile, std::int64_t top, std::int64_t left);

  std::int64_t height;
  std::int64_t width;
  std::vector<Rgb> pixels;
};

/// Returns a bright colour whose hue is far from those of the neighbouring indices.
Rgb distinct_colour(double index);

/// Lays out `samples[i][field]` in reading order, with each sample's fields side by side.
Picture make_grid(const std::vector<std::vector<Picture>>& samples);

/// Returns the bytes of a PNG file.
std::string encode_png(const Picture& picture);

}  // namespace stoker::cli
