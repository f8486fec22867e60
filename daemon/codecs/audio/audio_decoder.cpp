#include "daemon/codecs/audio/audio_decoder.hpp"

#include <sndfile.h>

#include <memory>
#include <optional>
#include <string_view>

#include "common/errors.hpp"
#include "daemon/codecs/audio/audio_framing.hpp"
#include "daemon/codecs/audio/clip_builder.hpp"
#include "daemon/codecs/audio/mp3_decoder.hpp"
#include "daemon/codecs/audio/track_decoder.hpp"
#include "daemon/codecs/memory_file.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;

/// Decodes one stream with libsndfile.
class SoundFile {
 public:
  SoundFile(std::span<const std::uint8_t> file, std::string_view format) : file_{file}, format_(format) {
    SF_VIRTUAL_IO io{
        [](void* self) { return static_cast<sf_count_t>(MemoryFile::of(self).bytes.size()); },
        [](sf_count_t offset, int whence, void* self) {
          return static_cast<sf_count_t>(MemoryFile::of(self).seek(offset, whence));
        },
        [](void* out, sf_count_t size, void* self) {
          return static_cast<sf_count_t>(MemoryFile::of(self).read(out, std::max<sf_count_t>(size, 0)));
        },
        nullptr, [](void* self) { return static_cast<sf_count_t>(MemoryFile::of(self).position); }};
    sound_.reset(sf_open_virtual(&io, SFM_READ, &info_, &file_));
    if (!sound_) fail();
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  /// Adds the stream to the clip. It must have `min_frames` frames if that is given, and otherwise as many as
  /// its header says.
  void decode(std::optional<std::int64_t> min_frames, ClipBuilder& clip) {
    clip.start_stream(info_.channels, info_.samplerate);
    const bool counted = info_.frames != SF_COUNT_MAX;
    const std::int64_t expected = min_frames.value_or(counted ? info_.frames : 0);
    clip.check_limit(expected);
    const std::int64_t found = read(expected, clip);
    if (failed()) fail();
    if (found < expected) {
      throw BadSample(concat("the ", format_, " file is damaged or cut short at byte ", file_.bytes.size(),
                             ": it has ", found, " of its ", expected, " frames"));
    }
    if (counted) return;
    constexpr std::int64_t kStep = 4096;
    for (bool more = true; more;) more = read(kStep, clip) == kStep && !failed();
    // A failure after all the announced frames is ignored, because what follows them is often a tag.
    if (failed() && !min_frames) fail();
  }

 private:
  /// Returns how many frames it added.
  std::int64_t read(std::int64_t frames, ClipBuilder& clip) {
    const sf_count_t count = sf_readf_float(sound_.get(), clip.room(frames), frames);
    clip.commit(count);
    return count;
  }

  [[nodiscard]] bool failed() const { return sf_error(sound_.get()) != SF_ERR_NO_ERROR; }

  [[noreturn]] void fail() const {
    throw BadSample(
        concat("the ", format_, " file is damaged, cut short or of an unsupported kind, before byte ",
               std::min<std::uint64_t>(file_.position, file_.bytes.size()), ": ", sf_strerror(sound_.get())));
  }

  MemoryFile file_;
  std::string_view format_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound_{nullptr, sf_close};
};

}  // namespace

Audio decode_audio(std::span<const std::uint8_t> file, std::vector<float>& storage, std::int64_t max_values) {
  ClipBuilder clip(storage, max_values);
  std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
  std::uint64_t unread_bytes = 0;
  do {
    const AudioStream stream = first_audio_stream(rest);
    const std::string_view chosen = stream.corrected.empty() ? stream.bytes : stream.corrected;
    const std::span bytes(reinterpret_cast<const std::uint8_t*>(chosen.data()), chosen.size());
    if (stream.library == AudioLibrary::mpg123) {
      decode_mp3(bytes, clip);
    } else if (stream.library == AudioLibrary::ffmpeg) {
      decode_sound_track(bytes, stream.format, clip);
    } else {
      SoundFile(bytes, stream.format).decode(stream.min_frames, clip);
    }
    unread_bytes += stream.unread_bytes;
    rest = stream.rest;
  } while (!rest.empty());
  Audio audio = clip.clip();
  audio.unread_bytes = unread_bytes;
  return audio;
}

}  // namespace stoker::daemon
