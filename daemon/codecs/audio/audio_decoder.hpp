#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker::daemon {

/// Frames times channels: 1 GiB of float32.
inline constexpr std::int64_t kMaxAudioValues = std::int64_t{1} << 28;

struct Audio {
  const float* values = nullptr;  ///< Frame by frame.
  std::int64_t frames = 0;
  std::int64_t channels = 0;
  std::int64_t rate = 0;  ///< In hertz.
  /// How many bytes of the file were left out because no header counts them, though they could be audio.
  std::uint64_t unread_bytes = 0;
};

/// Decodes a whole file into `storage`, with all the streams that follow each other in it. The bytes decide
/// the encoding, never a name. Throws BadSample, also for a file that is cut short or has more than
/// `most_values`.
Audio decode_audio(std::span<const std::uint8_t> file, std::vector<float>& storage,
                   std::int64_t most_values = kMaxAudioValues);

}  // namespace stoker::daemon
