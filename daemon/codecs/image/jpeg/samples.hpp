#pragma once

#include <cstdint>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// The vector loops that turn coefficients into pixels. They round as libjpeg-turbo does, except for
/// coefficients that no real image has, on which its own code paths disagree. A sample is an int16 from -128
/// to 127.
struct Kernels {
  /// How many values past the end of a row each kernel may read and write.
  static constexpr std::int64_t kOverrun = 32;

  /// Returns null if the CPU has no vector instructions.
  static const Kernels* for_this_cpu();

  /// Turns the blocks at these offsets into 8 rows of samples, `stride` apart. Returns whether a block had
  /// coefficients that no real image has. It reads the offsets of kOverrun more samples.
  bool (*inverse_dct)(const std::int16_t* blocks, const std::int32_t* offsets, std::int64_t count,
                      const Component& component, std::int16_t* out, std::int64_t stride);
  /// Doubles the width of a row of `count` chroma samples. Each result blends a sample 3 to 1 with its nearer
  /// neighbour. `far` is the row to blend with in the same way, or null. `spare` must have room for `count` +
  /// 2 samples.
  void (*upsample)(const std::int16_t* near, const std::int16_t* far, std::int64_t count, std::int16_t* spare,
                   std::int16_t* out);
  /// Writes `count` samples, each the mean of a box of input samples whose sides are powers of two. `spare`
  /// must have room for a row of the input.
  void (*shrink)(const std::int16_t* in, std::int64_t stride, std::int64_t across, std::int64_t down,
                 std::int64_t count, std::int16_t* spare, std::int16_t* out);
  /// Converts a row to rgba8. If the chroma rows are null, the result is grey.
  void (*to_rgba)(const std::int16_t* luma, const std::int16_t* blue, const std::int16_t* red,
                  std::int64_t count, std::uint8_t* out);
};

}  // namespace stoker::daemon::jpeg
