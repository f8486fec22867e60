#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// One of the streams that follow each other in an audio file. Most files have one.
struct AudioStream {
  std::string_view format;  ///< Its name, for errors.
  std::string_view bytes;   ///< What to decode, unless there is a corrected copy.
  std::string_view rest{};  ///< The streams that follow it.
  bool mpeg = false;        ///< Whether the bytes are MP3 frames, with no container around them.
  /// A copy of the bytes whose header does not stop a decoder before the end, or else empty.
  std::string corrected{};
  /// How many frames it must have at least, where the corrected header no longer says so.
  std::optional<std::int64_t> least_frames{};
  /// How many bytes follow the audio that the header counts, if they could be more audio.
  std::uint64_t unread_bytes = 0;
};

/// Finds the first stream from the file's framing, without decoding it. Throws BadSample if the format is
/// not supported, or the stream is cut short.
AudioStream first_audio_stream(std::string_view file);

}  // namespace stoker::daemon
