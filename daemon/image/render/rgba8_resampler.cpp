#include "daemon/image/render/rgba8_resampler.hpp"

#include <algorithm>

#include "daemon/codecs/image/rgba8.hpp"

namespace stoker::daemon {

void Rgba8Resampler::start(const RenderPlan& plan, const Raster& pixels, std::int64_t width, bool slack) {
  pixels_ = pixels;
  source_width_ = width;
  channels_ = plan.base.channels;
  alpha_ = plan.alpha;
  const bool in_place = slack && !alpha_;
  staged_ = in_place ? nullptr : staged_memory_.room(width * kRgba8Bytes);

  horizontal_.compute(plan.x);
  vertical_.compute(plan.y);
  rounded_.resize(2 * std::max(horizontal_.pairs(), vertical_.pairs()));
  rows_.resize(2 * vertical_.pairs());
  expand_weights();
  cache_.reset(vertical_.count(), expanded_.width * kRgba8Bytes);
  result_ = result_memory_.room(expanded_.width * kRgba8Bytes);
}

void Rgba8Resampler::expand_weights() {
  const std::int64_t real = std::ssize(horizontal_.starts());
  const std::int64_t width = (real + kernels::kGroup - 1) / kernels::kGroup * kernels::kGroup;
  const std::int64_t pairs = horizontal_.pairs();
  auto* weights = weight_memory_.room<std::int16_t>(width * pairs * kernels::kPairWeights);
  const std::int64_t pixel_bytes = staged_ != nullptr ? kRgba8Bytes : pixels_.pixel_bytes;
  starts_.resize(width);
  for (std::int64_t x = 0; x < width; ++x) {
    // The pixels that round the width up repeat the taps of the last real one.
    const std::int64_t original = std::min(x, real - 1);
    starts_[x] = static_cast<std::int32_t>(horizontal_.starts()[original] * pixel_bytes);
    horizontal_.round(original, rounded_.data());
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      std::int16_t* out = weights + kernels::weight_index(x, pair, pairs);
      const std::int16_t first = rounded_[2 * pair];
      const std::int16_t second = rounded_[2 * pair + 1];
      for (std::int64_t i = 0; i < kernels::kPairWeights; ++i) out[i] = i % 2 == 0 ? first : second;
    }
  }
  expanded_ = {starts_.data(), weights, width, pairs, horizontal_.bits(), pixel_bytes};
}

const std::uint8_t* Rgba8Resampler::source_row(std::int64_t y) {
  if (staged_ == nullptr) return pixels_.at(0, y);
  widen_to_rgba8(pixels_.at(0, y), pixels_.pixel_bytes, channels_, source_width_, staged_);
  if (alpha_) premultiply(staged_, source_width_, channels_ - 1);
  return staged_;
}

std::uint8_t* Rgba8Resampler::row(std::int64_t y) {
  for (std::int64_t tap = 0; tap < std::ssize(rows_); ++tap) {
    // The tap that completes an odd count has weight zero, and its row may not exist.
    const std::int64_t source = vertical_.starts()[y] + std::min(tap, vertical_.count() - 1);
    rows_[tap] = cache_.get(
        source, [&](std::uint8_t* out) { kernels::resample_horizontal(source_row(source), expanded_, out); });
  }
  vertical_.round(y, rounded_.data());
  kernels::resample_vertical(rows_.data(), rounded_.data(), vertical_.pairs(), vertical_.bits(),
                             expanded_.width, result_);
  if (alpha_) unpremultiply(result_, expanded_.width, channels_ - 1);
  return result_;
}

}  // namespace stoker::daemon
