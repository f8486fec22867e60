#include "daemon/codecs/video/open_videos.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/cache/stamp.hpp"
#include "daemon/codecs/video/video_scan.hpp"

namespace stoker::daemon {
namespace {

constexpr std::size_t kMostOpenVideos = 32;
/// A packet takes about 100 bytes, in Stoker's index and FFmpeg's together.
constexpr std::int64_t kMostOpenPackets = std::int64_t{1} << 21;
/// The limit on the frames that open decoders keep. A pixel usually takes one and a half bytes.
constexpr std::int64_t kMostDecoderPixels = std::int64_t{1} << 27;
/// A decoder keeps about this many frames for reference, besides those of a clip.
constexpr std::int64_t kReferenceFrames = 8;

}  // namespace

OpenVideo& OpenVideos::open(common::Fd file) {
  struct stat info {};
  if (::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode))
    throw common::BadSample("the video is not a regular file");
  const Stamp modified = Stamp::of(info);
  // A program that overwrites the file may set the time of modification back, but not that of the last status
  // change.
  const Stamp changed = Stamp::of_status_change(info);
  wait_until_settled(changed);
  const std::uint64_t key = common::derive(hash(bytes_of(std::array{modified, changed})), info.st_size);
  return open(key, {std::move(file), {}, info.st_size});
}

OpenVideo& OpenVideos::open(std::span<const std::uint8_t> bytes) {
  return open(content_key(bytes), ffmpeg::MediaFile::in_memory(bytes));
}

OpenVideo& OpenVideos::open(std::uint64_t key, ffmpeg::MediaFile file) {
  // Another version of FFmpeg may divide a file into other packets.
  key = common::derive(key, ffmpeg::library().avformat_version());
  if (!keeps_decoders_ && !videos_.empty()) videos_.front().reader.close_decoder();
  if (const auto found = std::ranges::find(videos_, key, &OpenVideo::key); found != videos_.end()) {
    found->file = std::move(file);
    videos_.splice(videos_.begin(), videos_, found);
  } else {
    std::optional<VideoIndex> index = indexes_ != nullptr ? VideoIndex::load(*indexes_, key) : std::nullopt;
    if (!index) {
      index = scan_video(file);
      if (indexes_ != nullptr) index->save(*indexes_, key);
    }
    videos_.emplace_front(key, std::move(file), *std::move(index));
  }
  close_oldest();
  return videos_.front();
}

void OpenVideos::close_oldest() {
  std::size_t count = 0;
  std::int64_t packets = 0;
  std::int64_t pixels = 0;
  for (OpenVideo& video : videos_) {
    const VideoIndex::Header& header = video.index.header;
    packets += header.packets;
    pixels += header.width * header.height * (clip_frames_ + kReferenceFrames);
    if (count > 0 && (count == kMostOpenVideos || packets > kMostOpenPackets)) break;
    if (count > 0 && pixels > kMostDecoderPixels) video.reader.close_decoder();
    ++count;
  }
  while (videos_.size() > count) videos_.pop_back();
}

}  // namespace stoker::daemon
