#pragma once

#include <string>
#include <vector>

#include "daemon/codecs/ffmpeg/demuxer.hpp"

namespace stoker::daemon::ffmpeg {

/// The limit on the pixels of one frame, which is 8192 x 8192.
inline constexpr std::int64_t kMaxFramePixels = std::int64_t{1} << 26;

using Frame = Owned<AVFrame>;

/// What a decoder made of one packet.
struct Decoded {
  /// The frames that came out, which may be those of earlier packets. Each has the `pts` of its own packet.
  std::vector<Frame> frames;
  bool failed = false;
  /// Why it failed, or else the first error that the decoder logged, which may be harmless.
  std::string error;
};

/// Decodes one stream, on the calling thread.
class Decoder {
 public:
  /// `x264_build` is the result of find_x264_build(), for a decoder that may not get the first packet. Throws
  /// BadSample.
  explicit Decoder(const Demuxer& demuxer, int x264_build = 0);

  /// Decodes a packet. With null, it gives out all the frames that it has held back, and must then be reset.
  Decoded decode(const AVPacket* packet);
  /// Sets whether the decoder skips the next packets' frames if no other frame refers to them.
  void skip_unreferenced(bool skip);
  /// Forgets all packets, so that decoding can start again at any keyframe.
  void reset();

 private:
  Owned<AVCodecContext> context_;
  bool skips_ = false;
};

/// Returns the build of x264 that a stream's first packet names, or 0. A decoder needs that number to work
/// around the build's bugs.
int find_x264_build(const AVPacket& first);

/// Returns whether the decoder had to make up a part of the frame.
inline bool is_damaged(const AVFrame& frame) { return library().abi.frame.decode_error_flags(frame) != 0; }

}  // namespace stoker::daemon::ffmpeg
