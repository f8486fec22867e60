#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/render/filter_taps.hpp"
#include "daemon/image/render/render_plan.hpp"
#include "daemon/image/render/row_cache.hpp"

namespace stoker::daemon {

/// Filters images of any dtype and number of channels, in double precision, and rounds once at the end.
class FloatResampler {
 public:
  /// `pixels` have no padding and start at the plan's footprint, which is `width` wide.
  void start(const RenderPlan& plan, const Raster& pixels, std::int64_t width);
  /// Returns a row of the result in the base's dtype. It lasts until the next call. The caller must put in
  /// the fill.
  std::uint8_t* row(std::int64_t y);

 private:
  void filter_horizontally(std::int64_t y, double* out);

  Raster pixels_;
  proto::DType dtype_ = proto::DType::float32;
  std::int64_t channels_ = 0;
  FilterTaps horizontal_;
  FilterTaps vertical_;
  RowCache<double> cache_;
  std::vector<double> source_;
  std::vector<double> sums_;
  std::vector<std::uint8_t> result_;
};

}  // namespace stoker::daemon
