#include "daemon/audio/log_mel.hpp"

#include <cmath>
#include <numbers>

#include "common/errors.hpp"

namespace stoker::daemon {
namespace {

/// A power is clamped to at least this before its logarithm is taken.
constexpr float kLeastPower = 1e-10F;

std::vector<double> periodic_hann(std::int64_t size) {
  std::vector<double> window;
  window.reserve(size);
  for (std::int64_t i = 0; i < size; ++i)
    window.push_back(
        0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(size)));
  return window;
}

/// Returns the index that any position has in a signal which is mirrored again and again at both ends.
std::int64_t mirrored_index(std::int64_t position, std::int64_t length) {
  if (length <= 1) return 0;
  const std::int64_t period = 2 * (length - 1);
  const std::int64_t phase = std::abs(position) % period;
  return std::min(phase, period - phase);
}

}  // namespace

LogMel::LogMel(const MelSettings& settings) : settings_(settings) {
  const std::vector<MelFilter> filters = make_mel_filters(settings.bands, settings.fft_size, settings.rate);
  empty_bands_ = std::ranges::count_if(filters, [](const MelFilter& each) { return each.weights.empty(); });
  mel_powers_ = kernels::make_mel_powers(periodic_hann(settings.fft_size), settings.hop, filters);
}

const float* LogMel::pad(std::span<const float> clip, std::int64_t length, std::int64_t frames) {
  if (!std::isfinite(kernels::greatest_magnitude(clip)))
    throw common::BadSample("log_mel: the clip has a value that is infinite or NaN");
  const std::int64_t margin = settings_.fft_size / 2;
  const std::int64_t end = std::max((frames + kernels::kMelFramesAtOnce) * settings_.hop + settings_.fft_size,
                                    margin + std::ssize(clip));
  auto* signal = signal_.room<float>(end);
  const auto mirror = [&](std::int64_t from, std::int64_t to) {
    for (std::int64_t i = from; i < to; ++i) {
      const std::int64_t index = mirrored_index(i - margin, length);
      signal[i] = index < std::ssize(clip) ? clip[index] : 0;
    }
  };
  mirror(0, margin);
  std::fill(std::ranges::copy(clip, signal + margin).out, signal + end, 0.0F);
  mirror(margin + length, std::min(end, 2 * margin + length));
  return signal;
}

std::span<const float> LogMel::plain(std::span<const float> clip) {
  const std::int64_t frames = settings_.frames_in(std::ssize(clip));
  const std::int64_t count = frames * settings_.bands;
  const std::span result(result_.room<float>(count), count);
  mel_powers_(pad(clip, std::ssize(clip), frames), frames, {result.data(), settings_.bands, 1});
  kernels::take_logarithms(result, kLeastPower);
  return result;
}

std::span<const float> LogMel::for_whisper(std::span<const float> clip) {
  clip = clip.first(std::min<std::size_t>(clip.size(), kWhisperClipLength));
  // The frames after these see only the silence that pads the clip, so they need no transform.
  const std::int64_t frames =
      std::min(kWhisperFrames, (std::ssize(clip) + settings_.fft_size / 2) / settings_.hop + 1);
  const std::int64_t count = settings_.bands * kWhisperFrames;
  const std::span result(result_.room<float>(count), count);
  mel_powers_(pad(clip, kWhisperClipLength, frames), frames, {result.data(), 1, kWhisperFrames});

  // Whisper keeps the top 80 dB of a clip, and takes a quarter of each decimal logarithm, plus one.
  float peak = 0;
  for (std::int64_t first = 0; first < count; first += kWhisperFrames)
    peak = std::max(peak, kernels::greatest_magnitude(result.subspan(first, frames)));
  const float floor = std::max(peak * 1e-8F, kLeastPower);
  const auto scale = [floor](std::span<float> powers) {
    kernels::take_logarithms(powers, floor);
    for (float& value : powers) value = value * (std::numbers::log10e_v<float> / 4) + 1;
  };
  float silence = 0;
  scale({&silence, 1});
  for (std::int64_t first = 0; first < count; first += kWhisperFrames) {
    scale(result.subspan(first, frames));
    std::ranges::fill(result.subspan(first + frames, kWhisperFrames - frames), silence);
  }
  return result;
}

}  // namespace stoker::daemon
