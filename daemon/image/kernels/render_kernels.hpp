#pragma once

#include <array>
#include <cstdint>

// The vector loops, chosen at run time for the CPU. An *rgba8* pixel has up to four uint8 channels, padded
// to four bytes. Every instruction set gives the same bytes.

namespace stoker::daemon::kernels {

/// Both passes make this many pixels at a time.
inline constexpr std::int64_t kGroup = 16;
/// The horizontal weights of this many neighbouring pixels lie together.
inline constexpr std::int64_t kQuad = 4;

/// Returns the index at which the horizontal pass finds one pair of a pixel's weights. The pair is a word
/// with the first weight in its lower half, and is stored once for each of the four channels.
constexpr std::int64_t weight_index(std::int64_t pixel, std::int64_t pair, std::int64_t pairs) {
  return ((pixel / kQuad * pairs + pair) * kQuad + pixel % kQuad) * 4;
}

struct HorizontalTaps {
  const std::int32_t* starts = nullptr;   ///< Where each pixel's taps start, in bytes.
  const std::int32_t* weights = nullptr;  ///< Laid out as weight_index says, and aligned to a cache line.
  std::int64_t width = 0;                 ///< A multiple of kGroup.
  std::int64_t pairs = 0;
  int bits = 0;
  /// The size of an input pixel, from 1 to 4. The result's other channels are undefined.
  std::int64_t pixel_bytes = 0;
  /// A *quad* is kQuad neighbouring pixels of the result. These two are set if four taps of each pixel of a
  /// quad always lie within kQuadReach bytes, so that one load fetches them. The first has the offset of each
  /// quad's load. The second has 64 bytes for each quad, which are the shuffle that picks the first pairs of
  /// taps.
  const std::int32_t* quad_starts = nullptr;
  const std::uint8_t* quad_offsets = nullptr;
};

inline constexpr std::int64_t kQuadReach = 64;

/// Filters along a row, and writes rgba8 pixels. It reads less than kQuadReach bytes past the start of any
/// pair of taps.
void resample_horizontal(const std::uint8_t* row, const HorizontalTaps& taps, std::uint8_t* out);
/// Blends 2 * `pairs` rows of `width` rgba8 pixels. The width must be a multiple of kGroup, and the pairs of
/// weights are `step` words apart.
void resample_vertical(const std::uint8_t* const* rows, const std::int32_t* weights, std::int64_t step,
                       std::int64_t pairs, int bits, std::int64_t width, std::uint8_t* out);

/// Per-channel constants, repeated to a length that is a multiple of any vector's lanes and of 1 to 4
/// channels.
struct Normalization {
  static constexpr std::int64_t kPeriod = 48;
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
