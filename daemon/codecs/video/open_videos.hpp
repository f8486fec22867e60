#pragma once

#include <cstdint>
#include <list>
#include <span>

#include "daemon/codecs/video/frame_reader.hpp"

namespace stoker::daemon {

/// A video with its index.
struct OpenVideo {
  OpenVideo(std::uint64_t own_key, ffmpeg::MediaFile own_file, VideoIndex own_index)
      : key(own_key), file(std::move(own_file)), index(std::move(own_index)), reader(file, index) {}
  OpenVideo(const OpenVideo&) = delete;
  OpenVideo& operator=(const OpenVideo&) = delete;

  std::uint64_t key;
  ffmpeg::MediaFile file;
  VideoIndex index;
  FrameReader reader;
};

/// Keeps the videos open that were read most recently, since opening a long one costs more than a clip.
class OpenVideos {
 public:
  /// `indexes` may be null. With `keeps_decoders`, the decoders stay open too, as far as memory allows.
  /// `clip_frames` is how many frames are taken from one at a time.
  OpenVideos(Store* indexes, bool keeps_decoders, std::int64_t clip_frames)
      : indexes_(indexes), keeps_decoders_(keeps_decoders), clip_frames_(clip_frames) {}

  /// Each of these returns a video that lasts until the next call. `bytes` must last as long. They throw
  /// BadSample.
  OpenVideo& open(common::Fd file);
  OpenVideo& open(std::span<const std::uint8_t> bytes);

 private:
  /// `key` must change whenever the file's contents do.
  OpenVideo& open(std::uint64_t key, ffmpeg::MediaFile file);
  void close_oldest();

  Store* indexes_;
  bool keeps_decoders_;
  std::int64_t clip_frames_;
  std::list<OpenVideo> videos_;  ///< The most recent comes first.
};

}  // namespace stoker::daemon
