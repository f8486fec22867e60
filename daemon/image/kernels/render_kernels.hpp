#pragma once

#include <array>
#include <cstdint>

// The vector loops, chosen at run time for the CPU. An *rgba8* pixel has up to four uint8 channels, padded
// to four bytes. Every instruction set gives the same bytes.

namespace stoker::daemon::kernels {

/// The horizontal pass makes this many pixels at a time.
inline constexpr std::int64_t kGroup = 4;
/// A pair of weights is stored once for each channel of an rgba8 pixel.
inline constexpr std::int64_t kPairWeights = 8;

/// Returns the index at which the horizontal pass finds one pair of a pixel's weights. Within a group, the
/// pixels that share a 256-bit vector are neighbours: 0 and 2, then 1 and 3.
constexpr std::int64_t weight_index(std::int64_t pixel, std::int64_t pair, std::int64_t pairs) {
  return ((pixel / kGroup * pairs + pair) * kGroup + pixel % 2 * 2 + pixel / 2 % 2) * kPairWeights;
}

struct HorizontalTaps {
  const std::int32_t* starts = nullptr;   ///< Where each pixel's taps start, in bytes.
  const std::int16_t* weights = nullptr;  ///< Laid out as weight_index says.
  std::int64_t width = 0;                 ///< A multiple of kGroup.
  std::int64_t pairs = 0;
  int bits = 0;
  std::int64_t pixel_bytes =
      0;  ///< The size of an input pixel, from 1 to 4. The result's other channels are undefined.
};

/// Filters along a row, and writes rgba8 pixels. It reads up to 16 bytes past a pixel's last pair.
void resample_horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out);
/// Blends 2 * `pairs` rows of `width` rgba8 pixels. The width must be a multiple of kGroup.
void resample_vertical(const std::uint8_t* const* rows, const std::int16_t* weights, std::int64_t pairs,
                       int bits, std::int64_t width, std::uint8_t* out);

/// Per-channel constants, repeated to a length that is a multiple of any vector's lanes and of 1 to 4
/// channels.
struct Normalization {
  static constexpr std::int64_t kPeriod = 24;
  std::array<float, kPeriod> mean{};
  std::array<float, kPeriod> deviation{};
};

/// These two compute exactly (x / 255.f - mean) / deviation. With `stream` they may bypass the cache, and
/// then finish_streaming must follow.
void normalize_plane(const std::uint8_t* rgba8, std::int64_t width, std::int64_t channel,
                     const Normalization& by, bool stream, float* out);
void normalize_interleaved(const std::uint8_t* values, std::int64_t count, const Normalization& by,
                           bool stream, float* out);
/// Makes the stores that bypassed the cache visible before any later store.
void finish_streaming();

}  // namespace stoker::daemon::kernels
