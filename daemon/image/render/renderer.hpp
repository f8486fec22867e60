#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/pixel_source.hpp"
#include "daemon/image/render/float_resampler.hpp"
#include "daemon/image/render/render_plan.hpp"
#include "daemon/image/render/rgba8_resampler.hpp"
#include "daemon/image/render/row_writer.hpp"

namespace stoker::daemon {

/// Returns the plan's *footprint*: the smallest window of its base that holds every pixel that it reads.
Rect footprint(const RenderPlan& plan);

/// Computes the result of a plan, one row at a time.
class Renderer {
 public:
  /// Writes exactly the bytes of one frame, which must not be empty. `base` is the plan's footprint. Set
  /// `bypass_cache` if nothing will read the result soon.
  void render(const RenderPlan& plan, const BasePixels& base, std::uint8_t* out, bool bypass_cache);
  /// Writes the frame into a bitmap of its size instead. The plan must have no value maps.
  void render(const RenderPlan& plan, const BasePixels& base, const Bitmap& out);

 private:
  void render_rows(const RenderPlan& plan, const BasePixels& base);
  void render_unfiltered(const RenderPlan& plan, const BasePixels& base);
  template <class Resampler>
  void render_filtered(const RenderPlan& plan, Resampler& resampler, std::int64_t pixel_bytes);
  /// Returns a row of the result that holds only the fill, or null if the plan has no fill.
  const std::uint8_t* make_fill_row(const RenderPlan& plan, std::int64_t pixel_bytes);

  Rgba8Resampler rgba8_resampler_;
  FloatResampler float_resampler_;
  RowWriter writer_;
  Scratch gathered_;
  std::vector<std::uint8_t> fill_row_;
};

}  // namespace stoker::daemon
