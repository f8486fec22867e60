#pragma once

// These functions change a decoded clip's channels or its rate. A result may point into `storage`, which only
// grows, so that it can be reused from clip to clip.

#include <cstdint>
#include <vector>

#include "daemon/codecs/audio/audio_decoder.hpp"

namespace stoker::daemon {

/// The highest sample rate that an op may be given, in hertz.
inline constexpr std::int64_t kMaxSampleRate = 1'000'000;

/// Returns a clip whose one channel is the mean of the given clip's channels.
Audio mix_to_mono(const Audio& clip, std::vector<float>& storage);

/// Returns the clip at another rate. Throws BadSample if the result would be too large, or if the rates are
/// absurdly far apart.
Audio resample_audio(const Audio& clip, std::int64_t rate, std::vector<float>& storage);

}  // namespace stoker::daemon
