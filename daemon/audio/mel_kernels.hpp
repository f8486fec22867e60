#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "daemon/audio/mel_filters.hpp"

namespace stoker::daemon {

/// Says where a spectrogram goes. A value lies at `values[frame * frame_stride + band * band_stride]`.
struct SpectrogramView {
  float* values;
  std::int64_t frame_stride;
  std::int64_t band_stride;
};

namespace kernels {

/// A kernel takes up to this many frames at once.
inline constexpr std::int64_t kMelFramesAtOnce = 16;

/// Writes the power in each mel band of the signal's first `frames` frames. Frame n starts at n times the
/// hop. The signal must be finite, and long enough for `frames` rounded up to kMelFramesAtOnce.
using MelPowers = std::function<void(const float* signal, std::int64_t frames, const SpectrogramView& out)>;

/// Returns the kernel for this CPU. Every CPU's kernel gives the same bytes.
MelPowers make_mel_powers(const std::vector<double>& window, std::int64_t hop,
                          const std::vector<MelFilter>& filters);

/// Replaces each value with the natural logarithm of that value or of `floor`, whichever is more. `floor`
/// must be a positive normal number.
void take_logarithms(std::span<float> values, float floor);

/// Returns the greatest magnitude among the values, or NaN if any of them is NaN.
float greatest_magnitude(std::span<const float> values);

}  // namespace kernels
}  // namespace stoker::daemon
