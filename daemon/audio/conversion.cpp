#include "daemon/audio/conversion.hpp"

#include <soxr.h>

#include <algorithm>
#include <memory>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A damaged header can give any rate, and soxr's time and memory grow with the ratio.
constexpr std::int64_t kLargestRateRatio = 1024;
/// soxr buffers all that it is given at each of its stages. This many frames stay in the CPU's cache.
constexpr std::int64_t kResampledAtOnce = 8192;

using Resampler = std::unique_ptr<soxr, decltype(&soxr_delete)>;

/// The bytes must not depend on the CPU or on the run. Up to this quality soxr computes in floats with SSE,
/// which every x86-64 CPU has, and above it chooses AVX where there is any. It dithers only integers.
Resampler make_resampler(const Audio& clip, std::int64_t rate) {
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  const soxr_io_spec_t types = soxr_io_spec(SOXR_FLOAT32_I, SOXR_FLOAT32_I);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  soxr_error_t error = nullptr;
  Resampler resampler(
      soxr_create(static_cast<double>(clip.rate), static_cast<double>(rate),
                  static_cast<unsigned>(clip.channels), &error, &types, &quality, &one_thread),
      soxr_delete);
  if (error != nullptr) throw common::BadSample(proto::concat("soxr cannot resample the clip: ", error));
  return resampler;
}

float* room_for(std::int64_t values, std::vector<float>& storage) {
  if (std::ssize(storage) < values) storage.resize(static_cast<std::size_t>(values));
  return storage.data();
}

}  // namespace

Audio mix_to_mono(const Audio& clip, std::vector<float>& storage) {
  if (clip.channels == 1) return clip;
  float* out = room_for(clip.frames, storage);
  const float* in = clip.values;
  if (clip.channels == 2) {
    // The compiler vectorises this case.
    for (std::int64_t frame = 0; frame < clip.frames; ++frame)
      out[frame] = (in[2 * frame] + in[2 * frame + 1]) / 2;
  } else {
    for (std::int64_t frame = 0; frame < clip.frames; ++frame) {
      float sum = 0;
      for (std::int64_t channel = 0; channel < clip.channels; ++channel) sum += *in++;
      out[frame] = sum / static_cast<float>(clip.channels);
    }
  }
  return {out, clip.frames, 1, clip.rate};
}

Audio resample_audio(const Audio& clip, std::int64_t rate, std::vector<float>& storage) {
  if (clip.rate == rate) return clip;
  const auto refusal = [&](const auto&... why) {
    return common::BadSample(
        proto::concat("the clip cannot be resampled from ", clip.rate, " Hz to ", rate, " Hz: ", why...));
  };
  if (std::max(clip.rate, rate) > kLargestRateRatio * std::min(clip.rate, rate))
    throw refusal("one rate is more than ", kLargestRateRatio, " times the other");
  const std::int64_t most_frames = clip.frames * rate / clip.rate + 1;
  if (most_frames > kMaxAudioValues / clip.channels)
    throw refusal("it would be over the limit of ", kMaxAudioValues, " values");
  float* out = room_for(most_frames * clip.channels, storage);
  if (clip.frames == 0) return {out, 0, clip.channels, rate};

  const Resampler resampler = make_resampler(clip, rate);
  std::int64_t taken = 0;
  std::int64_t made = 0;
  for (bool flushed = false; !flushed;) {
    // Null input tells soxr that the clip has ended.
    const std::int64_t frames = std::min(kResampledAtOnce, clip.frames - taken);
    const float* in = frames > 0 ? clip.values + taken * clip.channels : nullptr;
    std::size_t more = 0;
    const char* error =
        soxr_process(resampler.get(), in, static_cast<std::size_t>(frames), nullptr,
                     out + made * clip.channels, static_cast<std::size_t>(most_frames - made), &more);
    if (error != nullptr) throw refusal(error);
    taken += frames;
    made += static_cast<std::int64_t>(more);
    flushed = in == nullptr && more == 0;
  }
  return {out, made, clip.channels, rate};
}

}  // namespace stoker::daemon
