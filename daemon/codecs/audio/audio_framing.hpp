#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// The library that decodes a stream. mpg123 takes MP3 frames that have no container around them.
enum class AudioLibrary : std::uint8_t { sndfile, mpg123, ffmpeg };

/// One of the streams that follow each other in an audio file. Most files have one.
struct AudioStream {
  std::string_view format;  ///< The format's name, for error messages.
  std::string_view bytes;   ///< The bytes to decode, unless there is a corrected copy.
  std::string_view rest{};  ///< The streams that follow this one.
  AudioLibrary library = AudioLibrary::sndfile;
  /// If the header would stop a decoder before the end, this is a copy of the bytes with the header fixed.
  /// Otherwise it is empty.
  std::string corrected{};
  /// The number of frames that the original header announced, if the corrected one leaves that out.
  std::optional<std::int64_t> min_frames{};
  /// The number of bytes after the audio that the header counts, if they could be more audio.
  std::uint64_t unread_bytes = 0;
};

/// Finds the first stream from the file's framing, without decoding it. Throws BadSample if the format is
/// not supported, or the stream is cut short.
AudioStream first_audio_stream(std::string_view file);

}  // namespace stoker::daemon
