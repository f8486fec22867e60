#pragma once

#include <memory>

#include "daemon/codecs/ffmpeg/demuxer.hpp"
#include "daemon/codecs/video/video_index.hpp"

namespace stoker::daemon {

/// Gives a video's packets by their numbers. FFmpeg's seeks are not exact in every container, so the index
/// tells where one has landed. Any call may throw BadSample.
class PacketReader {
 public:
  /// Both arguments must outlive the reader.
  PacketReader(const ffmpeg::MediaFile& file, const VideoIndex& index);

  [[nodiscard]] const ffmpeg::Demuxer& demuxer() const { return *demuxer_; }

  /// Returns a packet, which lasts until the next call. Going to a keyframe or to the next packet is cheap.
  AVPacket& read(std::int64_t number);

 private:
  void rewind();
  /// Seeks to the time of the packet `from`, and reads on. Returns null if the packet `number` did not come.
  AVPacket* find(std::int64_t number, std::int64_t from);
  [[nodiscard]] bool is_packet(const AVPacket& packet, std::int64_t number) const;

  const ffmpeg::MediaFile& file_;
  const VideoIndex& index_;
  std::unique_ptr<ffmpeg::Demuxer> demuxer_;
  std::int64_t next_ = 0;  ///< The packet that the demuxer gives next.
};

}  // namespace stoker::daemon
