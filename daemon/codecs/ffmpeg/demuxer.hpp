#pragma once

#include <string_view>

#include "daemon/codecs/ffmpeg/library.hpp"
#include "daemon/codecs/ffmpeg/media_file.hpp"

namespace stoker::daemon::ffmpeg {

/// A format of files that may be read. None of these refers to other files.
struct Container {
  std::string_view name;  ///< FFmpeg's name for its demuxer.
  /// Whether its header describes all streams, and its packets are the same however a seek reached them.
  /// Seeks then go by the time at which a packet is shown, and otherwise by the time at which it is decoded.
  bool has_complete_header = false;
  bool stores_display_times = false;  ///< Whether it gives each packet the time at which its frame is shown.
  /// Returns the size that the file's headers announce. It is null if no such check is made.
  std::uint64_t (*announced_size)(const MediaFile& file) = nullptr;
};

/// Reads the packets of one stream of a file. FFmpeg opens nothing else, whatever the file says. Any call may
/// throw BadSample.
class Demuxer {
 public:
  /// Chooses the file's best stream of that type. `file` must outlive the demuxer.
  Demuxer(const MediaFile& file, AVMediaType type);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  [[nodiscard]] const Container& container() const { return *container_; }
  [[nodiscard]] const AVStream& stream() const { return *format_->streams[stream_index_]; }
  [[nodiscard]] const AVCodecParameters& parameters() const {
    return *library().abi.stream.codecpar(stream());
  }
  [[nodiscard]] std::string_view codec() const { return library().avcodec_get_name(parameters().codec_id); }
  [[nodiscard]] AVRational time_base() const { return library().abi.stream.time_base(stream()); }

  /// Returns the next packet, which lasts until the next call, or null at the end. It throws at any sign of
  /// damage.
  AVPacket* read();
  /// Does the same, but overlooks damage. Use it where the packets are checked in another way, since a seek
  /// may land in the middle of one.
  AVPacket* read_leniently();
  /// Asks for the last keyframe at or before a time, and returns whether FFmpeg made the attempt. Where it
  /// really lands depends on the container.
  bool seek(std::int64_t time);

 private:
  void open_input();
  void choose_stream(AVMediaType type);
  void check_size() const;
  /// Returns the result of av_read_frame for the next packet of the stream.
  int read_packet();
  void check_reads() const;

  static int read_bytes(void* self, std::uint8_t* out, int size);
  static std::int64_t seek_bytes(void* self, std::int64_t offset, int whence);

  const MediaFile& file_;
  std::int64_t offset_ = 0;
  int read_errno_ = 0;
  const Container* container_ = nullptr;
  Owned<AVIOContext> input_;
  Owned<AVFormatContext> format_;
  Owned<AVPacket> packet_;
  int stream_index_ = 0;
};

}  // namespace stoker::daemon::ffmpeg
