#pragma once

#include <array>

#include "daemon/codecs/ffmpeg/library.hpp"
#include "daemon/codecs/video/video_index.hpp"

namespace stoker::daemon {

/// Turns a window of a decoded frame into upright rgba8 pixels.
class FrameConverter {
 public:
  /// Throws BadSample unless convert() can take the frame.
  void check(const AVFrame& frame, const VideoIndex::Header& video);
  /// `window` is a part of the upright frame. The pixels last until the next call, and have Scratch::kSlack.
  /// A frame whose size is not the video's is resized to that.
  Raster convert(const AVFrame& frame, const VideoIndex::Header& video, const Rect& window);

 private:
  /// Returns a converter of libswscale's, for the frames that the kernels do not take.
  SwsContext& scaler_for(const AVFrame& frame, const VideoIndex::Header& video);
  Raster convert_whole(const AVFrame& frame, const VideoIndex::Header& video);

  Scratch pixels_;
  Scratch rows_;
  Scratch upright_;
  ffmpeg::Owned<SwsContext> scaler_;
  std::array<std::int64_t, 7> scaler_settings_{};
};

}  // namespace stoker::daemon
