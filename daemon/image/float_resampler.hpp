#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/pending_image.hpp"
#include "daemon/image/row_cache.hpp"
#include "daemon/image/taps.hpp"

namespace stoker::daemon {

/// Filters images of any dtype and number of channels, in double precision, and rounds once at the end.
class FloatResampler {
 public:
  /// `pixels` have no padding and start at the draft's footprint, which is `width` wide.
  void start(const PendingImage& draft, const Raster& pixels, std::int64_t width);
  /// A row of the result in the base's dtype, which lasts until the next call. Where the fill goes is
  /// left to the caller.
  std::uint8_t* row(std::int64_t y);

 private:
  void filter_across(std::int64_t y, double* out);

  Raster pixels_;
  proto::DType dtype_ = proto::DType::float32;
  std::int64_t channels_ = 0;
  Taps across_;
  Taps down_;
  RowCache<double> cache_;
  std::vector<double> source_;
  std::vector<double> sums_;
  std::vector<std::uint8_t> result_;
};

}  // namespace stoker::daemon
