#include "daemon/image/render/rgba8_resampler.hpp"

#include <algorithm>
#include <span>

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
  horizontal_.round();
  vertical_.round();
  rows_.resize(2 * vertical_.pairs());
  expand_weights();
  cache_.reset(vertical_.count(), expanded_.width * kRgba8Bytes);
  result_ = result_memory_.room(expanded_.width * kRgba8Bytes);
}

void Rgba8Resampler::expand_weights() {
  const std::int64_t real = std::ssize(horizontal_.starts());
  const std::int64_t width = divide_up(real, kernels::kGroup) * kernels::kGroup;
  const std::int64_t pairs = horizontal_.pairs();
  auto* weights = weight_memory_.room<std::int32_t>(kernels::weight_index(width, 0, pairs));
  const std::int64_t pixel_bytes = staged_ != nullptr ? kRgba8Bytes : pixels_.pixel_bytes;
  // The pixels that round the width up repeat the taps of the last real one.
  starts_.resize(width);
  for (std::int64_t x = 0; x < width; ++x)
    starts_[x] = static_cast<std::int32_t>(horizontal_.starts()[std::min(x, real - 1)] * pixel_bytes);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const std::int32_t* rounded = horizontal_.rounded(pair);
    for (std::int64_t x = 0; x < width; ++x)
      std::fill_n(weights + kernels::weight_index(x, pair, pairs), kRgba8Bytes,
                  rounded[std::min(x, real - 1)]);
  }
  expanded_ = {starts_.data(), weights, width, pairs, horizontal_.bits(), pixel_bytes};
  find_quads();
}

void Rgba8Resampler::find_quads() {
  const std::int64_t pixel_bytes = expanded_.pixel_bytes;
  quad_starts_.resize(expanded_.width / kernels::kQuad);
  auto* const offsets = offset_memory_.room<std::uint32_t>(expanded_.width * kRgba8Bytes);
  for (std::int64_t quad = 0; quad < std::ssize(quad_starts_); ++quad) {
    const auto own = std::span(starts_).subspan(quad * kernels::kQuad, kernels::kQuad);
    const auto [lowest, highest] = std::ranges::minmax(own);
    if (highest - lowest + 4 * pixel_bytes > kernels::kQuadReach) return;
    quad_starts_[quad] = lowest;
    // Each channel of a pixel has a word, whose halves are for its two taps.
    for (std::int64_t i = 0; i < kernels::kQuad * kRgba8Bytes; ++i) {
      const auto first = static_cast<std::uint32_t>(own[i / kRgba8Bytes] - lowest + i % kRgba8Bytes);
      offsets[quad * kernels::kQuad * kRgba8Bytes + i] =
          first | static_cast<std::uint32_t>(first + pixel_bytes) << 16U;
    }
  }
  expanded_.quad_starts = quad_starts_.data();
  expanded_.quad_offsets = reinterpret_cast<const std::uint8_t*>(offsets);
}

const std::uint8_t* Rgba8Resampler::source_row(std::int64_t y) {
  if (staged_ == nullptr) return pixels_.at(0, y);
  widen_to_rgba8(pixels_.at(0, y), pixels_.pixel_bytes, channels_, source_width_, staged_);
  if (alpha_) premultiply(staged_, source_width_, channels_ - 1);
  return staged_;
}

std::uint8_t* Rgba8Resampler::row(std::int64_t y) {
  const std::int64_t first = vertical_.starts()[y];
  const std::int64_t count = vertical_.count();
  for (std::int64_t tap = 0; tap < count; ++tap) {
    rows_[tap] = cache_.get(first + tap, [&](std::uint8_t* out) {
      kernels::resample_horizontal(source_row(first + tap), expanded_, out);
    });
  }
  // The tap that completes an odd count has weight zero, and its row may not exist.
  rows_.back() = rows_[count - 1];
  kernels::resample_vertical(rows_.data(), vertical_.rounded(0) + y, std::ssize(vertical_.starts()),
                             vertical_.pairs(), vertical_.bits(), expanded_.width, result_);
  if (alpha_) unpremultiply(result_, expanded_.width, channels_ - 1);
  return result_;
}

}  // namespace stoker::daemon
