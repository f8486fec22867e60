// libsndfile reports no error for a file that is cut short, and reads no more than the first header
// announces. So this file checks the framing for both missing and additional data.

#include "daemon/codecs/audio/audio_framing.hpp"

#include <algorithm>
#include <array>

#include "common/errors.hpp"
#include "daemon/codecs/signature.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;
using namespace std::string_view_literals;

/// Reads an unsigned integer. Bytes past the end of the file count as zeros.
std::uint64_t number(std::string_view file, std::size_t offset, std::size_t bytes, bool big_endian = false) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes; ++i) {
    const std::size_t at = offset + (big_endian ? i : bytes - 1 - i);
    value = value << 8U | (at < file.size() ? static_cast<std::uint8_t>(file[at]) : 0U);
  }
  return value;
}

void set_number(std::string& file, std::size_t offset, std::size_t bytes, bool big_endian,
                std::uint64_t value) {
  for (std::size_t i = 0; i < bytes; ++i, value >>= 8U)
    file.at(offset + (big_endian ? bytes - 1 - i : i)) = static_cast<char>(value);
}

/// Ends the stream at the signature of the next one, which is searched for from the offset `from` on.
void end_at_signature(AudioStream& stream, std::string_view signature, std::size_t from) {
  const std::string_view file = stream.bytes;
  std::size_t at = file.find(signature.substr(0, 4), from);
  while (at != std::string_view::npos && !matches(file.substr(at), signature))
    at = file.find(signature.substr(0, 4), at + 1);
  stream.bytes = file.substr(0, at);
  stream.rest = file.substr(stream.bytes.size());
}

/// Finds the audio among the chunks of a WAV or AIFF file.
class ChunkedFile {
 public:
  explicit ChunkedFile(std::string_view file)
      : file_(file),
        aiff_(file.starts_with("FORM")),
        rf64_(file.starts_with("RF64")),
        big_endian_(aiff_ || file.starts_with("RIFX")) {}

  /// Returns false if the file is cut short.
  bool frame(AudioStream& stream) const {
    constexpr std::uint64_t kMpegLayer3 = 0x55;
    bool is_mp3 = false;
    for (std::uint64_t at = 12; at + 8 <= file_.size(); at += 8 + size_at(at) + size_at(at) % 2) {
      const std::string_view name = file_.substr(at, 4);
      if (name == "fmt ") is_mp3 = number(file_, at + 8, 2, big_endian_) == kMpegLayer3;
      if (name == (aiff_ ? "SSND" : "data")) return frame_data(at, is_mp3, stream);
    }
    return size_at(0) + 8 <= file_.size();
  }

 private:
  /// A program that writes to a pipe cannot know the size, and may put one near 2 or 4 GiB.
  static constexpr std::uint64_t kUnknownSize = 0x7f000000;
  /// Fewer bytes than this after the data are taken for a mistake of the writer, and not for audio.
  static constexpr std::uint64_t kMinUncounted = 1024;
  static constexpr std::size_t kRf64FileSize = 20;
  static constexpr std::size_t kRf64DataSize = 28;

  [[nodiscard]] std::uint64_t size_at(std::uint64_t chunk) const {
    return number(file_, chunk + 4, 4, big_endian_);
  }

  bool frame_data(std::uint64_t chunk, bool is_mp3, AudioStream& stream) const {
    const std::uint64_t start = chunk + 8;
    const std::uint64_t left = file_.size() - start;
    std::uint64_t size = rf64_ ? number(file_, kRf64DataSize, 8) : size_at(chunk);
    if (!rf64_ && size >= kUnknownSize) size = left;
    if (size > left) return false;
    // A writer that never updated its header may have left a size of zero there. After any other size, audio
    // cannot be told from stray bytes, so the header is trusted.
    const bool empty = size <= (aiff_ ? 8U : 0U);
    const bool uncounted = has_uncounted_bytes(start, size, empty);
    if (uncounted && empty) {
      size = left;
      if (!is_mp3) stream.corrected = with_data_to_the_end(chunk);
    } else {
      end_at_signature(stream, aiff_ ? "FORM????AIF" : concat(file_.substr(0, 4), "????WAVE"), start + size);
      if (uncounted) stream.unread_bytes = stream.bytes.size() - (start + size);
    }
    if (is_mp3) {
      stream.bytes = file_.substr(start, size);
      stream.library = AudioLibrary::mpg123;
    }
    return true;
  }

  /// Returns whether the data that the header counts are followed by something that could be more audio.
  [[nodiscard]] bool has_uncounted_bytes(std::uint64_t start, std::uint64_t size, bool empty) const {
    const std::uint64_t end = start + size;
    if (file_.size() - end < (empty ? 1 : kMinUncounted) || file_.size() < kRf64DataSize + 8) return false;
    const std::size_t after_padding = file_.find_first_not_of('\0', end);
    if (after_padding == std::string_view::npos) return empty;
    return !is_chunk_or_tag(after_padding) && !is_chunk_or_tag(end + size % 2);
  }

  [[nodiscard]] bool is_chunk_or_tag(std::uint64_t at) const {
    const std::string_view rest = file_.substr(at);
    for (const std::string_view known : {"ID3"sv, "TAG"sv, "APETAGEX"sv, file_.substr(0, 4)}) {
      if (rest.starts_with(known)) return true;
    }
    const std::uint64_t declared_end = size_at(0) < kUnknownSize ? size_at(0) + 8 : 0;
    return std::ranges::all_of(rest.substr(0, 4), [](char byte) { return byte >= ' ' && byte <= '~'; }) &&
           at + 8 + size_at(at) <= std::max<std::uint64_t>(file_.size(), declared_end) + 1;
  }

  [[nodiscard]] std::string with_data_to_the_end(std::uint64_t chunk) const {
    std::string copy(file_);
    const std::size_t width = rf64_ ? 8 : 4;
    set_number(copy, rf64_ ? kRf64FileSize : 4, width, big_endian_, copy.size() - 8);
    set_number(copy, rf64_ ? kRf64DataSize : chunk + 4, width, big_endian_, copy.size() - chunk - 8);
    return copy;
  }

  std::string_view file_;
  bool aiff_;
  bool rf64_;
  bool big_endian_;
};

bool frame_chunks(AudioStream& stream) { return ChunkedFile(stream.bytes).frame(stream); }

/// Finds the end of a FLAC stream. It also refuses the bit depths that libsndfile lacks, since libsndfile's
/// own error would not name the cause.
bool frame_flac(AudioStream& stream) {
  constexpr std::size_t kStreamInfoEnd = 42;
  // The 8 bytes here hold the rate, the channels, 5 bits for the depth, and 36 for the number of frames.
  constexpr std::size_t kFormatOffset = 18;
  constexpr std::uint64_t kFramesMask = (std::uint64_t{1} << 36U) - 1;
  if (stream.bytes.size() < kStreamInfoEnd) return false;
  const std::uint64_t format = number(stream.bytes, kFormatOffset, 8, true);
  const std::uint64_t bits = (format >> 36U & 31U) + 1;
  if (bits != 8 && bits != 16 && bits != 24)
    throw BadSample(concat(bits, "-bit FLAC is not supported: convert it to 8, 16 or 24 bits"));
  end_at_signature(stream, "fLaC?\0\0\x22"sv, kStreamInfoEnd);
  if ((format & kFramesMask) != 0) {
    // A length of 0 means that the length is unknown, which makes libsndfile read on to the last frame.
    stream.min_frames = format & kFramesMask;
    stream.corrected = stream.bytes;
    set_number(stream.corrected, kFormatOffset, 8, true, format & ~kFramesMask);
  }
  return true;
}

/// Looks for the page that ends the first stream, and then for one that starts the next of a chain.
bool frame_ogg(AudioStream& stream) {
  constexpr std::size_t kHeader = 27;
  constexpr unsigned kEndOfStream = 4;
  const std::string_view file = stream.bytes;
  for (std::size_t page = 0; page != std::string_view::npos;) {
    const std::size_t segments = number(file, page + kHeader - 1, 1);
    std::size_t end = page + kHeader + segments;
    for (std::size_t i = 0; i < segments; ++i) end += number(file, page + kHeader + i, 1);
    if (end > file.size()) break;
    if ((number(file, page + 5, 1) & kEndOfStream) != 0 &&
        number(file, page + 14, 4) == number(file, 14, 4)) {
      end_at_signature(stream, "OggS\0\x02"sv, end);
      stream.bytes = file.substr(0, end);
      return true;
    }
    page = file.find("OggS", end);
  }
  return false;
}

bool leave_to_ffmpeg(AudioStream& stream) {
  stream.library = AudioLibrary::ffmpeg;
  return true;
}

struct AudioFormat {
  std::string_view name;
  std::string_view signature;
  /// Narrows the stream, which starts as the whole file, and returns false if it is cut short. It is null for
  /// an unsupported format, which is listed only so that an error can name it.
  bool (*frame)(AudioStream&) = nullptr;
};

constexpr std::array kAudioFormats{
    AudioFormat{"WAV", "RIFF????WAVE", frame_chunks},
    AudioFormat{"WAV", "RIFX????WAVE", frame_chunks},
    AudioFormat{"WAV", "RF64????WAVE", frame_chunks},
    AudioFormat{"AIFF", "FORM????AIF", frame_chunks},
    AudioFormat{"FLAC", "fLaC", frame_flac},
    // A video starts with a page whose one packet is the header of Theora or of Skeleton.
    AudioFormat{"Ogg video", "OggS????????????????????????\x80theora", leave_to_ffmpeg},
    AudioFormat{"Ogg video", "OggS????????????????????????fishead", leave_to_ffmpeg},
    AudioFormat{"Ogg", "OggS", frame_ogg},
    AudioFormat{"MP4 or M4A", "????ftyp", leave_to_ffmpeg},
    AudioFormat{"MOV", "????moov", leave_to_ffmpeg},
    AudioFormat{"MOV", "????wide", leave_to_ffmpeg},
    AudioFormat{"MOV", "????mdat", leave_to_ffmpeg},
    AudioFormat{"AAC", "\xff\xf1", leave_to_ffmpeg},
    AudioFormat{"AAC", "\xff\xf9", leave_to_ffmpeg},
    AudioFormat{"WebM or Matroska", "\x1a\x45\xdf\xa3", leave_to_ffmpeg},
    AudioFormat{"AVI", "RIFF????AVI ", leave_to_ffmpeg},
    AudioFormat{"FLV", "FLV\x01", leave_to_ffmpeg},
    AudioFormat{"ASF", "\x30\x26\xb2\x75", leave_to_ffmpeg},
    AudioFormat{"MPEG", std::string_view("\0\0\x01\xba", 4), leave_to_ffmpeg},
    AudioFormat{"MPEG", "\x47\x40", leave_to_ffmpeg},
    AudioFormat{"MPEG", "????\x47\x40", leave_to_ffmpeg},
    AudioFormat{"NIST SPHERE", "NIST_1A"},
    AudioFormat{"Sun AU", ".snd"},
    AudioFormat{"CAF", "caff"},
    AudioFormat{"Wave64", "riff"},
};

/// Returns the size of the ID3v2 tags and their padding at the start of the file. The result may exceed the
/// file's size.
std::size_t tag_bytes(std::string_view file) {
  std::size_t at = 0;
  while (at < file.size() && file.substr(at).starts_with("ID3")) {
    std::size_t size = 0;
    for (std::size_t i = 6; i < 10; ++i) size = size << 7U | (number(file, at + i, 1) & 0x7fU);
    const bool footer = (number(file, at + 5, 1) & 0x10U) != 0;
    at = file.find_first_not_of('\0', at + size + (footer ? 20 : 10));
  }
  return at;
}

}  // namespace

AudioStream first_audio_stream(std::string_view file) {
  const std::size_t start = tag_bytes(file);
  if (start > 0 && start >= file.size())
    throw BadSample(concat("the file is cut short at byte ", file.size()));
  const std::string_view bytes = file.substr(start);
  const auto* format = std::ranges::find_if(
      kAudioFormats, [&](const AudioFormat& each) { return matches(bytes, each.signature); });
  const bool known = format != kAudioFormats.end();
  if (!known && number(bytes, 0, 2, true) >= 0xffe0)
    return {.format = "MP3", .bytes = bytes, .library = AudioLibrary::mpg123};
  if (!known || format->frame == nullptr) {
    throw BadSample(concat("the file is ", known ? std::string(format->name) : describe_unknown(bytes),
                           ", not WAV, AIFF, FLAC, Ogg, MP3, M4A or AAC audio, or a video"));
  }
  AudioStream stream{format->name, bytes};
  if (!format->frame(stream))
    throw BadSample(concat("the ", format->name, " file is cut short at byte ", file.size()));
  return stream;
}

}  // namespace stoker::daemon
