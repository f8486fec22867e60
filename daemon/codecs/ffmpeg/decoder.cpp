#include "daemon/codecs/ffmpeg/decoder.hpp"

#include <charconv>
#include <utility>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon::ffmpeg {

int find_x264_build(const AVPacket& first) {
  constexpr std::string_view kPrefix = "x264 - core ";
  const std::string_view bytes(reinterpret_cast<const char*>(first.data), first.size);
  const std::size_t start = bytes.find(kPrefix);
  int build = 0;
  if (start != std::string_view::npos)
    std::from_chars(bytes.data() + start + kPrefix.size(), bytes.data() + bytes.size(), build);
  return build;
}

Decoder::Decoder(const Demuxer& demuxer, int x264_build) {
  const Library& av = library();
  const ErrorLog log;
  const AVCodec* codec = av.avcodec_find_decoder(demuxer.parameters().codec_id);
  if (codec == nullptr)
    throw common::BadSample(
        proto::concat("this FFmpeg has no decoder for the codec \"", demuxer.codec(), "\""));
  context_ = own(av.avcodec_alloc_context3(codec));
  AVCodecContext* context = context_.get();
  int result = av.avcodec_parameters_to_context(context, &demuxer.parameters());
  av.av_opt_set_int(context, "threads", 1, 0);
  av.av_opt_set_int(context, "max_pixels", kMaxFramePixels, 0);
  av.av_opt_set_q(context, "pkt_timebase", demuxer.time_base(), 0);
  // Older codecs leave the rounding to the decoder, whose fastest code would differ from one CPU to the next.
  av.av_opt_set(context, "flags", "+bitexact", 0);
  if (demuxer.codec() == "h264") {
    // The decoder then allows for all the reordering that the stream may have. Otherwise it would learn that
    // from the first frame that comes too late, and lose that frame.
    av.av_opt_set_int(context, "strict", FF_COMPLIANCE_STRICT, 0);
    if (x264_build > 0) av.av_opt_set_int(context, "x264_build", x264_build, AV_OPT_SEARCH_CHILDREN);
  } else {
    // These decoders do not mark every damaged frame, so they are told to fail at any error. The H.264
    // decoder marks such frames, and with this flag it would fail after a seek to an open group.
    av.av_opt_set(context, "err_detect", "+explode", 0);
  }
  if (result >= 0) result = av.avcodec_open2(context, codec, nullptr);
  if (result < 0)
    throw common::BadSample(
        proto::concat("the ", demuxer.codec(), " track cannot be decoded: ", log.explain(result)));
}

Decoded Decoder::decode(const AVPacket* packet) {
  const Library& av = library();
  const ErrorLog log;
  Decoded decoded;
  int result = av.avcodec_send_packet(context_.get(), packet);
  while (result >= 0) {
    Frame frame = own(av.av_frame_alloc());
    result = av.avcodec_receive_frame(context_.get(), frame.get());
    if (result >= 0) decoded.frames.push_back(std::move(frame));
  }
  decoded.failed = result != AVERROR(EAGAIN) && result != AVERROR_EOF;
  decoded.error = decoded.failed ? log.explain(result) : log.first();
  return decoded;
}

void Decoder::skip_unreferenced(bool skip) {
  if (std::exchange(skips_, skip) != skip)
    library().av_opt_set_int(context_.get(), "skip_frame", skip ? AVDISCARD_NONREF : AVDISCARD_DEFAULT, 0);
}

void Decoder::reset() {
  const ErrorLog log;
  library().avcodec_flush_buffers(context_.get());
}

}  // namespace stoker::daemon::ffmpeg
