// This file has only checks. To add a version of FFmpeg, give it a row in kAbis, and compile this file with
// its headers.

#include "daemon/codecs/ffmpeg/abi.hpp"

#include <algorithm>

namespace stoker::daemon::ffmpeg {
namespace {

// These are the members that are reached through the headers.
static_assert(offsetof(AVFormatContext, pb) == 32 && offsetof(AVFormatContext, nb_streams) == 44 &&
              offsetof(AVFormatContext, streams) == 48);
static_assert(offsetof(AVIOContext, buffer) == 8 && offsetof(AVInputFormat, name) == 0 &&
              offsetof(AVInputFormat, long_name) == 8 && offsetof(AVCodecParameters, codec_id) == 4);
static_assert(offsetof(AVPacket, pts) == 8 && offsetof(AVPacket, dts) == 16 &&
              offsetof(AVPacket, data) == 24 && offsetof(AVPacket, size) == 32 &&
              offsetof(AVPacket, stream_index) == 36 && offsetof(AVPacket, flags) == 40 &&
              offsetof(AVPacket, duration) == 64 && offsetof(AVPacket, pos) == 72);
static_assert(offsetof(AVFrame, data) == 0 && offsetof(AVFrame, linesize) == 64 &&
              offsetof(AVFrame, extended_data) == 96 && offsetof(AVFrame, width) == 104 &&
              offsetof(AVFrame, height) == 108 && offsetof(AVFrame, nb_samples) == 112 &&
              offsetof(AVFrame, format) == 116 && offsetof(AVFrame, pts) == 136);
static_assert(offsetof(AVFrameSideData, data) == 8 && offsetof(AVFrameSideData, size) == 16);
static_assert(offsetof(AVPixFmtDescriptor, log2_chroma_w) == 9 && offsetof(AVPixFmtDescriptor, flags) == 16 &&
              offsetof(AVPixFmtDescriptor, comp) == 24 && sizeof(AVComponentDescriptor) == 20);
// These constants belong to enumerations in which other values have moved.
static_assert(AV_PKT_DATA_NEW_EXTRADATA == 1 && AV_PKT_DATA_DISPLAYMATRIX == 5 &&
              AV_FRAME_DATA_DISPLAYMATRIX == 6 && AV_PIX_FMT_RGBA == 26);

constexpr bool agrees_with_headers(const Abi& abi) {
  if (abi.avformat != LIBAVFORMAT_VERSION_MAJOR) return true;
#if LIBAVFORMAT_VERSION_MAJOR > 60
  const bool interlacing_agrees = abi.frame.interlaced.offset == offsetof(AVFrame, flags) &&
                                  abi.frame.interlaced_mask == AV_FRAME_FLAG_INTERLACED;
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  const bool interlacing_agrees = abi.frame.interlaced.offset == offsetof(AVFrame, interlaced_frame);
#pragma GCC diagnostic pop
#endif
  return interlacing_agrees && abi.swscale == LIBSWSCALE_VERSION_MAJOR &&
         abi.swresample == LIBSWRESAMPLE_VERSION_MAJOR &&
         abi.stream.codecpar.offset == offsetof(AVStream, codecpar) &&
         abi.stream.time_base.offset == offsetof(AVStream, time_base) &&
         abi.stream.disposition.offset == offsetof(AVStream, disposition) &&
         abi.stream.discard.offset == offsetof(AVStream, discard) &&
         abi.frame.sample_rate.offset == offsetof(AVFrame, sample_rate) &&
         abi.frame.color_range.offset == offsetof(AVFrame, color_range) &&
         abi.frame.colorspace.offset == offsetof(AVFrame, colorspace) &&
         abi.frame.decode_error_flags.offset == offsetof(AVFrame, decode_error_flags) &&
         abi.frame.ch_layout.offset == offsetof(AVFrame, ch_layout);
}

static_assert(std::ranges::all_of(kAbis, agrees_with_headers));

}  // namespace
}  // namespace stoker::daemon::ffmpeg
