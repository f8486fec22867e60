#include "daemon/image/rgba8_resampler.hpp"

#include <algorithm>
#include <cstring>

namespace stoker::daemon {
namespace {

template <std::int64_t kChannels>
void spread(const std::uint8_t* in, std::int64_t pixel_bytes, std::int64_t width, std::uint8_t* quads) {
  for (std::int64_t x = 0; x < width; ++x) {
    std::uint32_t quad = 0;
    for (std::int64_t c = 0; c < kChannels; ++c) quad |= std::uint32_t{in[x * pixel_bytes + c]} << (8 * c);
    std::memcpy(quads + x * kRgba8Bytes, &quad, kRgba8Bytes);
  }
}

void premultiply(std::uint8_t* quad, std::int64_t width, std::int64_t alpha) {
  for (; width > 0; --width, quad += kRgba8Bytes) {
    for (std::int64_t c = 0; c < alpha; ++c) quad[c] = multiply_levels(quad[c], quad[alpha]);
  }
}

void unpremultiply(std::uint8_t* quad, std::int64_t width, std::int64_t alpha) {
  for (; width > 0; --width, quad += kRgba8Bytes) {
    if (quad[alpha] == 0 || quad[alpha] == 255) continue;
    for (std::int64_t c = 0; c < alpha; ++c) quad[c] = std::min(255 * quad[c] / quad[alpha], 255);
  }
}

}  // namespace

void Rgba8Resampler::start(const PendingImage& draft, const Raster& pixels, std::int64_t width, bool slack) {
  pixels_ = pixels;
  source_width_ = width;
  channels_ = draft.base.channels;
  alpha_ = draft.alpha;
  const bool in_place = slack && !alpha_;
  staged_ = in_place ? nullptr : staged_memory_.room(width * kRgba8Bytes);

  across_.compute(draft.x);
  down_.compute(draft.y);
  rounded_.resize(2 * std::max(across_.pairs(), down_.pairs()));
  rows_.resize(2 * down_.pairs());
  expand_weights();
  cache_.reset(down_.count(), expanded_.width * kRgba8Bytes);
  result_ = result_memory_.room(expanded_.width * kRgba8Bytes);
}

void Rgba8Resampler::expand_weights() {
  const std::int64_t real = std::ssize(across_.starts());
  const std::int64_t width = (real + kernels::kGroup - 1) / kernels::kGroup * kernels::kGroup;
  const std::int64_t pairs = across_.pairs();
  auto* weights = weight_memory_.room<std::int16_t>(width * pairs * kernels::kPairWeights);
  const std::int64_t pixel_bytes = staged_ != nullptr ? kRgba8Bytes : pixels_.pixel_bytes;
  starts_.resize(width);
  for (std::int64_t x = 0; x < width; ++x) {
    const std::int64_t model = std::min(x, real - 1);
    starts_[x] = static_cast<std::int32_t>(across_.starts()[model] * pixel_bytes);
    across_.round(model, rounded_.data());
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      std::int16_t* out = weights + kernels::weight_index(x, pair, pairs);
      const std::int16_t first = rounded_[2 * pair];
      const std::int16_t second = rounded_[2 * pair + 1];
      for (std::int64_t i = 0; i < kernels::kPairWeights; ++i) out[i] = i % 2 == 0 ? first : second;
    }
  }
  expanded_ = {starts_.data(), weights, width, pairs, across_.bits(), pixel_bytes};
}

const std::uint8_t* Rgba8Resampler::source_row(std::int64_t y) {
  if (staged_ == nullptr) return pixels_.at(0, y);
  constexpr std::array kSpread{spread<1>, spread<2>, spread<3>, spread<4>};
  kSpread[channels_ - 1](pixels_.at(0, y), pixels_.pixel_bytes, source_width_, staged_);
  if (alpha_) premultiply(staged_, source_width_, channels_ - 1);
  return staged_;
}

std::uint8_t* Rgba8Resampler::row(std::int64_t y) {
  for (std::int64_t tap = 0; tap < std::ssize(rows_); ++tap) {
    // The tap that completes an odd count weighs nothing, and its row may not exist.
    const std::int64_t source = down_.starts()[y] + std::min(tap, down_.count() - 1);
    rows_[tap] = cache_.get(
        source, [&](std::uint8_t* out) { kernels::resample_horizontal(source_row(source), expanded_, out); });
  }
  down_.round(y, rounded_.data());
  kernels::resample_vertical(rows_.data(), rounded_.data(), down_.pairs(), down_.bits(), expanded_.width,
                             result_);
  if (alpha_) unpremultiply(result_, expanded_.width, channels_ - 1);
  return result_;
}

}  // namespace stoker::daemon
