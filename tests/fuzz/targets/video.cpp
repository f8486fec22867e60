// An input is a video file with a sound track. The seeds need the ffmpeg command.

#include <cstdlib>

#include "daemon/codecs/audio/audio_decoder.hpp"
#include "daemon/codecs/video/frame_converter.hpp"
#include "daemon/codecs/video/open_videos.hpp"
#include "proto/text.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::video_target {
namespace {

std::vector<std::string> seeds() {
  const test::TempDir folder;
  std::string command = "ffmpeg -nostdin -v error -f lavfi -i testsrc2=size=32x16:duration=0.32";
  command += " -f lavfi -i sine=sample_rate=8000:duration=0.32";
  for (const auto& [options, name] : {std::pair{"libx264 -movflags faststart", "a.mp4"},
                                      {"libx264 -movflags frag_keyframe+empty_moov", "b.mp4"},
                                      {"libx264 -pix_fmt yuv422p10le -c:a libopus", "c.mkv"},
                                      {"mpeg4 -bf 1", "d.avi"},
                                      {"mpeg2video -s 33x17 -c:a aac", "e.ts"}})
    command += proto::concat(" -g 4 -threads 1 -c:v ", options, " '", (folder.path() / name).string(), "'");
  STOKER_CHECK(std::system(command.c_str()) == 0);  // NOLINT(cert-env33-c,bugprone-command-processor)
  return test::read_files(folder.path());
}

void decode_sound(std::span<const std::uint8_t> file) try {
  constexpr std::int64_t kMostValues = 1 << 16;
  std::vector<float> storage;
  const daemon::Audio audio = daemon::decode_audio(file, storage, kMostValues);
  STOKER_CHECK(audio.channels > 0 && audio.rate > 0 && audio.frames * audio.channels <= kMostValues);
} catch (const common::BadSample&) {
  // The frames may be whole all the same.
}

bool run(std::string_view input) {
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  decode_sound(file);
  daemon::OpenVideos videos(nullptr, false, 1);
  daemon::FrameConverter converter;
  try {
    daemon::OpenVideo& video = videos.open(file);
    const daemon::VideoIndex& index = video.index;
    STOKER_CHECK(std::ranges::is_sorted(index.frames, {}, &daemon::VideoIndex::Frame::time));
    for (const std::int64_t number : {index.header.frames - 1, index.header.frames / 2}) {
      const std::vector<daemon::ffmpeg::Frame> frames = video.reader.read(std::array{number});
      STOKER_CHECK(frames.size() == 1);
      converter.check(*frames[0], index.header);
      converter.convert(*frames[0], index.header, {0, 0, index.width(), index.height()});
    }
    return true;
  } catch (const common::BadSample&) {
    return false;
  }
}

const Target target{"video", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::video_target
