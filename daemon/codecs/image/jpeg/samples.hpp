#pragma once

#include <cstdint>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// The vector loops from coefficients to pixels. They round as libjpeg-turbo's do, up to
/// coefficients that no image gives, where its own paths disagree.
/// A sample is an int16 from -128 to 127.
struct Kernels {
  /// How many values past the end of a row each may read and write.
  static constexpr std::int64_t kOverrun = 32;

  /// Null where it has no vectors.
  static const Kernels* for_this_cpu();

  /// Turns a row of blocks into 8 rows of samples, `stride` apart, and leaves the coefficients zero.
  void (*inverse_dct)(std::int16_t* blocks, std::int64_t count, const Component& component, std::int16_t* out,
                      std::int64_t stride);
  /// Doubles a row of `count` chroma samples, each result a blend of 3 to 1 with the nearer neighbour.
  /// `far` is the row to blend with in the same way, or null. `spare` has room for `count` + 2 samples.
  void (*upsample)(const std::int16_t* near, const std::int16_t* far, std::int64_t count, std::int16_t* spare,
                   std::int16_t* out);
  /// Makes `count` samples, each the mean of a box of them, whose sides are powers of two.
  /// `spare` has room for a row of the input.
  void (*shrink)(const std::int16_t* in, std::int64_t stride, std::int64_t across, std::int64_t down,
                 std::int64_t count, std::int16_t* spare, std::int16_t* out);
  /// Makes RGBA quads. Without chroma they are grey.
  void (*to_rgba)(const std::int16_t* luma, const std::int16_t* blue, const std::int16_t* red,
                  std::int64_t count, std::uint8_t* out);
};

}  // namespace stoker::daemon::jpeg
