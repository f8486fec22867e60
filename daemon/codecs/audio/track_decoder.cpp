#include "daemon/codecs/audio/track_decoder.hpp"

#include "daemon/codecs/ffmpeg/decoder.hpp"

namespace stoker::daemon {
namespace {

/// Converts a track's frames to interleaved floats, and adds them to a clip.
class TrackWriter {
 public:
  explicit TrackWriter(ClipBuilder& clip) : clip_(clip) {}

  void add(AVFrame& frame) {
    const ffmpeg::Library& av = ffmpeg::library();
    const ffmpeg::ErrorLog log;
    AVChannelLayout& layout = av.abi.frame.ch_layout(frame);
    const int rate = av.abi.frame.sample_rate(frame);
    if (layout.nb_channels <= 0 || rate <= 0)
      throw common::BadSample("the sound track has no channels or no rate");
    clip_.start_stream(layout.nb_channels, rate);
    if (std::exchange(format_, frame.format) != frame.format) {
      SwrContext* context = nullptr;
      const int result = av.swr_alloc_set_opts2(&context, &layout, AV_SAMPLE_FMT_FLT, rate, &layout,
                                                static_cast<AVSampleFormat>(format_), rate, 0, nullptr);
      converter_.reset(context);
      check(result < 0 ? result : av.swr_init(context), log);
    }
    const int count = frame.nb_samples;
    clip_.check_limit(count);
    auto* out = reinterpret_cast<std::uint8_t*>(clip_.room(count));
    clip_.commit(check(av.swr_convert(converter_.get(), &out, count,
                                      const_cast<const std::uint8_t**>(frame.extended_data), count),
                       log));
  }

 private:
  static int check(int result, const ffmpeg::ErrorLog& log) {
    if (result < 0)
      throw common::BadSample("the sound track's samples cannot be converted: " + log.explain(result));
    return result;
  }

  ClipBuilder& clip_;
  int format_ = AV_SAMPLE_FMT_NONE;
  ffmpeg::Owned<SwrContext> converter_;
};

void decode_track(std::span<const std::uint8_t> bytes, ClipBuilder& clip) {
  const ffmpeg::MediaFile file = ffmpeg::MediaFile::in_memory(bytes);
  ffmpeg::Demuxer demuxer(file, AVMEDIA_TYPE_AUDIO);
  ffmpeg::Decoder decoder(demuxer);
  TrackWriter writer(clip);
  std::int64_t last_duration = 0;
  std::int64_t last_count = 0;
  for (bool ended = false; !ended;) {
    const AVPacket* packet = demuxer.read();
    ended = packet == nullptr;
    if (!ended) last_duration = packet->duration;
    const ffmpeg::Decoded decoded = decoder.decode(packet);
    if (decoded.failed) {
      throw common::BadSample(proto::concat("the sound track is damaged or cut short after ",
                                            clip.clip().frames, " frames: ", decoded.error));
    }
    for (const ffmpeg::Frame& frame : decoded.frames) {
      writer.add(*frame);
      last_count = frame->nb_samples;
    }
  }
  // An encoder pads the last packet, whose true length an MP4 file gives in samples. FFmpeg 9 cuts it to that
  // length, and earlier versions do not.
  const AVRational unit = demuxer.time_base();
  if (demuxer.container().name.starts_with("mov") && demuxer.codec() == "aac" && unit.num == 1 &&
      unit.den == clip.clip().rate && last_duration > 0 && last_duration < last_count)
    clip.drop_last(last_count - last_duration);
  if (clip.clip().frames == 0) throw common::BadSample("the sound track is empty");
}

}  // namespace

void decode_sound_track(std::span<const std::uint8_t> file, std::string_view format, ClipBuilder& clip) {
  try {
    decode_track(file, clip);
  } catch (const ffmpeg::Unavailable& error) {
    throw common::BadSample(
        proto::concat("the file is ", format, ", which needs FFmpeg, but ", error.what()));
  }
}

}  // namespace stoker::daemon
