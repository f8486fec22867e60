#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/kernels/render_kernels.hpp"
#include "daemon/image/render/filter_taps.hpp"
#include "daemon/image/render/render_plan.hpp"
#include "daemon/image/render/row_cache.hpp"

namespace stoker::daemon {

/// Filters uint8 images of up to four channels in fixed point. As in Pillow, the horizontal pass comes
/// first and is rounded to uint8.
class Rgba8Resampler {
 public:
  /// `pixels` start at the plan's footprint, which is `width` wide. With `slack`, Scratch::kSlack bytes
  /// after them may be read.
  void start(const RenderPlan& plan, const Raster& pixels, std::int64_t width, bool slack);
  /// Returns a row of the result as rgba8. It lasts until the next call. The caller must put in the fill.
  std::uint8_t* row(std::int64_t y);

 private:
  /// Lays out the horizontal taps in fixed point, in the order in which the kernel loads them.
  void expand_weights();
  /// Adds the offsets for loading four pixels' taps at once, if they are close enough for that.
  void find_quads();
  const std::uint8_t* source_row(std::int64_t y);

  Raster pixels_;
  std::int64_t source_width_ = 0;
  std::int64_t channels_ = 0;
  bool alpha_ = false;
  /// A source row as rgba8, or null if the kernel can read the pixels in place.
  std::uint8_t* staged_ = nullptr;
  std::uint8_t* result_ = nullptr;

  FilterTaps horizontal_;
  FilterTaps vertical_;
  kernels::HorizontalTaps expanded_;
  RowCache<std::uint8_t> cache_;
  std::vector<std::int32_t> starts_;
  std::vector<std::int32_t> quad_starts_;
  std::vector<const std::uint8_t*> rows_;
  Scratch weight_memory_;
  Scratch offset_memory_;
  Scratch staged_memory_;
  Scratch result_memory_;
};

}  // namespace stoker::daemon
