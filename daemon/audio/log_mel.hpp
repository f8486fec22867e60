#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "daemon/audio/mel_kernels.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

struct MelSettings {
  std::int64_t fft_size;
  std::int64_t hop;
  std::int64_t bands;
  std::int64_t rate;

  /// Returns the number of frames in the spectrogram of a clip of this length.
  [[nodiscard]] std::int64_t frames_in(std::int64_t length) const {
    return 1 + std::max<std::int64_t>(length - fft_size % 2, 0) / hop;
  }
};

/// Whisper was trained on these settings, and its larger models on 128 bands.
inline constexpr MelSettings kWhisperMels{400, 160, 80, 16'000};
inline constexpr std::int64_t kWhisperFrames = 3000;
inline constexpr std::int64_t kWhisperClipLength = kWhisperFrames * kWhisperMels.hop;

/// Makes log-mel spectrograms of mono clips. Each frame is centred on a multiple of the hop and has a
/// periodic Hann window, and the clip is mirrored at its ends. A result lasts until the next call. A clip
/// with a value that is not finite throws BadSample.
class LogMel {
 public:
  explicit LogMel(const MelSettings& settings);

  /// Returns how many bands lie between two bins of the FFT, and so never have any power.
  [[nodiscard]] std::int64_t empty_bands() const { return empty_bands_; }

  /// Returns the natural logarithms of the powers, in the shape (frames, bands).
  std::span<const float> plain(std::span<const float> clip);
  /// Returns Whisper's input, in the shape (bands, kWhisperFrames). The clip is cut or padded with silence to
  /// kWhisperClipLength.
  std::span<const float> for_whisper(std::span<const float> clip);

 private:
  /// Returns the signal that the kernel needs for that many frames. Silence extends the clip to `length`.
  const float* pad(std::span<const float> clip, std::int64_t length, std::int64_t frames);

  MelSettings settings_;
  std::int64_t empty_bands_;
  kernels::MelPowers mel_powers_;
  Scratch signal_;
  Scratch result_;
};

}  // namespace stoker::daemon
