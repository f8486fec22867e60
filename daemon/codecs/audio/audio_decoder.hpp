#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker::daemon {

/// The limit on frames times channels, which is 1 GiB of float32.
inline constexpr std::int64_t kMaxAudioValues = std::int64_t{1} << 28;

struct Audio {
  const float* values = nullptr;  ///< The values are interleaved, frame by frame.
  std::int64_t frames = 0;
  std::int64_t channels = 0;
  std::int64_t rate = 0;  ///< The sample rate in hertz.
  /// The number of bytes that could be audio, but were left out because no header counts them.
  std::uint64_t unread_bytes = 0;
};

/// Decodes a whole file into `storage`, including all streams that follow each other in it. The format is
/// recognised from the bytes, never from a file name. Throws BadSample, also if the file is cut short or has
/// more than `max_values` values.
Audio decode_audio(std::span<const std::uint8_t> file, std::vector<float>& storage,
                   std::int64_t max_values = kMaxAudioValues);

}  // namespace stoker::daemon
