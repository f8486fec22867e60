// libmpg123 is called directly, because libsndfile stops at the length that it estimates from the first
// frame.

#include "daemon/codecs/audio/mp3_decoder.hpp"

#include <mpg123.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "daemon/codecs/memory_file.hpp"

namespace stoker::daemon {
namespace {

/// Decodes one MP3 stream. It ends after the number of frames that a Xing header gives, at a change of
/// format, or at the end of the file.
class Mp3Stream {
 public:
  /// `start` is the offset in `file` from which to look for the first frame.
  Mp3Stream(std::span<const std::uint8_t> file, std::size_t start)
      : file_{file.subspan(start)}, start_(start) {
    if (!decoder_) throw std::bad_alloc();
    // Without the file's size, libmpg123 gives a length only where a header counts the frames.
    constexpr long kFlags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_SKIP_ID3V2 |
                            MPG123_NO_FRANKENSTEIN | MPG123_NO_PEEK_END | MPG123_FORCE_SEEKABLE;
    mpg123_param(decoder_.get(), MPG123_FLAGS, kFlags, 0);
    mpg123_replace_reader_handle(decoder_.get(), read, seek, nullptr);
    if (mpg123_open_handle(decoder_.get(), &file_) != MPG123_OK) fail();
  }
  Mp3Stream(const Mp3Stream&) = delete;
  Mp3Stream& operator=(const Mp3Stream&) = delete;

  /// Returns whether the stream has a frame with a standard bit rate. Free-format frames do not count,
  /// because tags and stray bytes often look like one.
  bool has_ordinary_frame() {
    mpg123_param(decoder_.get(), MPG123_RESYNC_LIMIT, -1, 0);
    mpg123_frameinfo frame{};
    return mpg123_info(decoder_.get(), &frame) == MPG123_OK && frame.bitrate > 0;
  }

  /// Returns the offset in the file at which the stream ends.
  std::size_t decode(ClipBuilder& clip) {
    long rate = 0;
    int channels = 0;
    int encoding = 0;
    if (mpg123_getformat(decoder_.get(), &rate, &channels, &encoding) != MPG123_OK) fail();
    STOKER_CHECK(encoding == MPG123_ENC_FLOAT_32);
    clip.start_stream(channels, rate);
    const std::int64_t declared = mpg123_length(decoder_.get());
    const std::int64_t before = clip.clip().frames;
    std::size_t end = position();
    while (decode_frame(clip)) end = position();
    if (const std::int64_t found = clip.clip().frames - before; found < declared) {
      throw common::BadSample(proto::concat("the MP3 file is damaged or cut short at byte ", position(),
                                            ": it has ", found, " of its ", declared, " frames"));
    }
    return end;
  }

 private:
  static ssize_t read(void* file, void* out, std::size_t size) {
    return static_cast<ssize_t>(MemoryFile::of(file).read(out, size));
  }

  static off_t seek(void* file, off_t offset, int whence) {
    return static_cast<off_t>(MemoryFile::of(file).seek(offset, whence));
  }

  [[nodiscard]] std::size_t position() const {
    return start_ + std::min<std::uint64_t>(file_.position, file_.bytes.size());
  }

  /// Returns false at the end of the stream.
  bool decode_frame(ClipBuilder& clip) {
    unsigned char* values = nullptr;
    std::size_t bytes = 0;
    const int status = mpg123_decode_frame(decoder_.get(), nullptr, &values, &bytes);
    // A stream that was recorded from a broadcast may end anywhere in a frame.
    if (status == MPG123_DONE || (status != MPG123_OK && file_.position >= file_.bytes.size())) return false;
    if (status != MPG123_OK) fail();
    const auto frames = static_cast<std::int64_t>(bytes / sizeof(float)) / clip.clip().channels;
    if (frames > 0) std::memcpy(clip.room(frames), values, frames * clip.clip().channels * sizeof(float));
    clip.commit(frames);
    return true;
  }

  [[noreturn]] void fail() const {
    const bool has_reason = mpg123_errcode(decoder_.get()) != MPG123_OK;
    throw common::BadSample(proto::concat("the MP3 file is damaged or cut short before byte ", position(),
                                          has_reason ? ": " : "",
                                          has_reason ? mpg123_strerror(decoder_.get()) : ""));
  }

  MemoryFile file_;
  std::size_t start_;
  std::unique_ptr<mpg123_handle, decltype(&mpg123_delete)> decoder_{mpg123_new(nullptr, nullptr),
                                                                    mpg123_delete};
};

}  // namespace

void decode_mp3(std::span<const std::uint8_t> file, ClipBuilder& clip) {
  for (std::size_t end = Mp3Stream(file, 0).decode(clip); end < file.size();) {
    Mp3Stream next(file, end);
    if (!next.has_ordinary_frame()) return;
    end = next.decode(clip);
  }
}

}  // namespace stoker::daemon
