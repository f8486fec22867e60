#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/kernels.hpp"
#include "daemon/image/pending_image.hpp"
#include "daemon/image/row_cache.hpp"
#include "daemon/image/taps.hpp"

namespace stoker::daemon {

/// Filters uint8 images of up to four channels in fixed point. As in Pillow, the horizontal pass comes
/// first and is rounded to uint8.
class Rgba8Resampler {
 public:
  /// `pixels` start at the draft's footprint, which is `width` wide. With `slack`, Scratch::kSlack bytes
  /// after them may be read.
  void start(const PendingImage& draft, const Raster& pixels, std::int64_t width, bool slack);
  /// A row of the result as quads, which lasts until the next call. Where the fill goes is left to the
  /// caller.
  std::uint8_t* row(std::int64_t y);

 private:
  void expand_weights();
  const std::uint8_t* source_row(std::int64_t y);

  Raster pixels_;
  std::int64_t source_width_ = 0;
  std::int64_t channels_ = 0;
  bool alpha_ = false;
  std::uint8_t* staged_ = nullptr;  ///< Null where the kernel can read the pixels in place.
  std::uint8_t* result_ = nullptr;

  Taps across_;
  Taps down_;
  kernels::HorizontalTaps expanded_;
  RowCache<std::uint8_t> cache_;
  std::vector<std::int32_t> starts_;
  std::vector<std::int16_t> rounded_;
  std::vector<const std::uint8_t*> rows_;
  Scratch weight_memory_;
  Scratch staged_memory_;
  Scratch result_memory_;
};

}  // namespace stoker::daemon
