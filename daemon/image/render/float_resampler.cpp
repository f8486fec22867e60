#include "daemon/image/render/float_resampler.hpp"

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"

// Taps of weight zero are skipped, so that a NaN or an infinity under one does not spread.

namespace stoker::daemon {

void FloatResampler::start(const RenderPlan& plan, const Raster& pixels, std::int64_t width) {
  pixels_ = pixels;
  dtype_ = plan.base.dtype;
  channels_ = plan.base.channels;
  STOKER_CHECK(pixels.pixel_bytes == channels_ * bytes_of(dtype_));
  horizontal_.compute(plan.x);
  vertical_.compute(plan.y);
  source_.resize(width * channels_);
  sums_.resize(plan.x.size() * channels_);
  result_.resize(std::ssize(sums_) * bytes_of(dtype_));
  cache_.reset(vertical_.count(), std::ssize(sums_));
}

void FloatResampler::filter_horizontally(std::int64_t y, double* out) {
  convert(pixels_.at(0, y), dtype_, source_.data(), proto::DType::float64, std::ssize(source_));
  for (std::int64_t x = 0; x < std::ssize(horizontal_.starts()); ++x) {
    const double* in = &source_[horizontal_.starts()[x] * channels_];
    for (std::int64_t c = 0; c < channels_; ++c) {
      double sum = 0;
      for (std::int64_t tap = 0; tap < horizontal_.count(); ++tap) {
        if (const double weight = horizontal_.weight(x, tap); weight != 0)
          sum += weight * in[tap * channels_ + c];
      }
      *out++ = sum;
    }
  }
}

std::uint8_t* FloatResampler::row(std::int64_t y) {
  std::ranges::fill(sums_, 0);
  for (std::int64_t tap = 0; tap < vertical_.count(); ++tap) {
    const double weight = vertical_.weight(y, tap);
    if (weight == 0) continue;
    const std::int64_t source = vertical_.starts()[y] + tap;
    const double* in = cache_.get(source, [&](double* out) { filter_horizontally(source, out); });
    for (double& sum : sums_) sum += weight * *in++;
  }
  if (!is_float(dtype_)) {
    for (double& sum : sums_) sum = std::round(sum);
  }
  convert(sums_.data(), proto::DType::float64, result_.data(), dtype_, std::ssize(sums_));
  return result_.data();
}

}  // namespace stoker::daemon
