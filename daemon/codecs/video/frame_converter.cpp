#include "daemon/codecs/video/frame_converter.hpp"

#include <optional>

#include "common/errors.hpp"
#include "daemon/codecs/video/yuv_kernels.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

const AVPixFmtDescriptor& format_of(const AVFrame& frame) {
  const AVPixFmtDescriptor* format =
      ffmpeg::library().av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  if (format == nullptr) throw common::BadSample("a frame has no known pixel format");
  return *format;
}

bool has_full_range(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = format_of(frame);
  // libswscale takes grey for full range too, whatever the frame says.
  return ffmpeg::library().abi.frame.color_range(frame) == AVCOL_RANGE_JPEG ||
         std::string_view(format.name).starts_with("yuvj") || format.nb_components < 3;
}

/// Returns the weights of V in red, of U in blue, and of U and V in green, over 65536 and for limited range.
/// A frame that names no matrix gets BT.601's.
const int* coefficients_of(const AVFrame& frame) {
  return ffmpeg::library().sws_getCoefficients(ffmpeg::library().abi.frame.colorspace(frame));
}

kernels::YuvMatrix matrix_of(const AVFrame& frame, int bits) {
  const int* weights = coefficients_of(frame);
  // Limited range has the 219 levels from 16 on for Y, and 224 for U and V. With more bits, full range ends
  // a little above 255.
  const bool full = has_full_range(frame);
  const double luma = full ? 255 / (256 - 256.0 / (1 << bits)) : 255.0 / 219;
  const double chroma = (full ? luma * 224 / 255 : 1) / 65536;
  return {full ? 0.0 : 16.0,  luma, weights[0] * chroma, -weights[2] * chroma, -weights[3] * chroma,
          weights[1] * chroma};
}

/// Returns nothing for a frame that the kernels do not take. They take no odd side of which U and V have
/// half, since libswscale then stretches those by a little less than two.
std::optional<kernels::YuvFrame> as_planes(const AVFrame& frame, const VideoIndex::Header& video) {
  const AVPixFmtDescriptor& format = format_of(frame);
  const int bits = format.comp[0].depth;
  if ((format.flags & ~std::uint64_t{AV_PIX_FMT_FLAG_ALPHA}) != AV_PIX_FMT_FLAG_PLANAR || bits < 8 ||
      bits > 14 || format.comp[0].shift != 0 || format.comp[1].plane != 1 || format.comp[2].plane != 2 ||
      format.log2_chroma_w > 1 || format.log2_chroma_h > 1 || (frame.width & format.log2_chroma_w) != 0 ||
      (frame.height & format.log2_chroma_h) != 0 || frame.width != video.width ||
      frame.height != video.height)
    return std::nullopt;
  return kernels::YuvFrame{{frame.data[0], frame.data[1], frame.data[2]},
                           {frame.linesize[0], frame.linesize[1], frame.linesize[2]},
                           frame.width,
                           frame.height,
                           bits,
                           format.log2_chroma_w == 1,
                           format.log2_chroma_h == 1};
}

}  // namespace

void FrameConverter::check(const AVFrame& frame, const VideoIndex::Header& video) {
  const int matrix = ffmpeg::library().abi.frame.colorspace(frame);
  if (matrix == AVCOL_SPC_YCGCO || matrix > AVCOL_SPC_BT2020_CL) {
    throw common::BadSample(proto::concat("the video's colours use the matrix ", matrix,
                                          " of H.273, which is not supported: convert it to BT.709"));
  }
  if (!as_planes(frame, video)) scaler_for(frame, video);
}

Raster FrameConverter::convert(const AVFrame& frame, const VideoIndex::Header& video, const Rect& window) {
  const Rect stored = video.orientation.stored(window, video.width, video.height);
  const std::optional<kernels::YuvFrame> planes = as_planes(frame, video);
  const Raster pixels =
      planes ? kernels::yuv_to_rgba8(*planes, matrix_of(frame, planes->bits), stored, pixels_, rows_)
             : convert_whole(frame, video).from(stored);
  return video.orientation.upright() ? pixels : video.orientation.make_upright(pixels, window, upright_);
}

SwsContext& FrameConverter::scaler_for(const AVFrame& frame, const VideoIndex::Header& video) {
  const ffmpeg::Library& av = ffmpeg::library();
  const int full = has_full_range(frame) ? 1 : 0;
  const std::array<std::int64_t, 7> settings{frame.width, frame.height, frame.format,
                                             video.width, video.height, av.abi.frame.colorspace(frame),
                                             full};
  if (scaler_ && settings == scaler_settings_) return *scaler_;
  const ffmpeg::ErrorLog log;
  scaler_.reset(av.sws_getContext(
      frame.width, frame.height, static_cast<AVPixelFormat>(frame.format), static_cast<int>(video.width),
      static_cast<int>(video.height), AV_PIX_FMT_RGBA,
      SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_BITEXACT, nullptr, nullptr, nullptr));
  if (!scaler_) {
    throw common::BadSample(proto::concat("a frame in the format ", format_of(frame).name,
                                          " cannot be converted to RGB: ", log.explain(AVERROR(EINVAL))));
  }
  constexpr int kUnchanged = 1 << 16;
  av.sws_setColorspaceDetails(scaler_.get(), coefficients_of(frame), full, coefficients_of(frame), 1, 0,
                              kUnchanged, kUnchanged);
  scaler_settings_ = settings;
  return *scaler_;
}

Raster FrameConverter::convert_whole(const AVFrame& frame, const VideoIndex::Header& video) {
  const std::int64_t row_bytes = divide_up(video.width * kRgba8Bytes, Scratch::kSlack) * Scratch::kSlack;
  const std::array<std::uint8_t*, 4> planes{pixels_.room(row_bytes * video.height)};
  const std::array<int, 4> strides{static_cast<int>(row_bytes)};
  SwsContext& scaler = scaler_for(frame, video);
  const ffmpeg::ErrorLog log;
  const int result = ffmpeg::library().sws_scale(&scaler, frame.data, frame.linesize, 0, frame.height,
                                                 planes.data(), strides.data());
  if (result < 0) throw common::BadSample("a frame cannot be converted to RGB: " + log.explain(result));
  return {planes[0], row_bytes, kRgba8Bytes};
}

}  // namespace stoker::daemon
