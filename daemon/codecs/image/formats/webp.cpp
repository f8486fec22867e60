#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>

#include "common/errors.hpp"
#include "daemon/codecs/image/codec.hpp"

namespace stoker::daemon {
namespace {

[[noreturn]] void throw_damaged() { throw common::BadSample("the WebP is damaged or cut short"); }

class WebpCodec final : public Codec {
 public:
  ImageInfo open(std::span<const std::uint8_t> file) override {
    const WebPData data{file.data(), file.size()};
    chunks_.reset(WebPDemux(&data));
    WebPBitstreamFeatures features{};
    if (!chunks_ || WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) throw_damaged();
    info_ = {WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_WIDTH),
             WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_HEIGHT), features.has_alpha != 0 ? 4 : 3};
    return info_;
  }

  std::span<const std::uint8_t> exif() override {
    WebPChunkIterator found{};
    if (WebPDemuxGetChunk(chunks_.get(), "EXIF", 1, &found) == 0) return {};
    const WebPData chunk = found.chunk;
    WebPDemuxReleaseChunkIterator(&found);
    return {chunk.bytes, chunk.size};
  }

  /// Decodes the whole first frame, because libwebp's own cropping changes the chroma at the crop's edges.
  Raster decode(const DecodeRequest& request, Scratch& scratch) override {
    const std::int64_t row_bytes = info_.width * kRgba8Bytes;
    const std::int64_t bytes = row_bytes * info_.height;
    std::uint8_t* canvas = scratch.room(bytes);

    WebPIterator frame{};
    if (WebPDemuxGetFrame(chunks_.get(), 1, &frame) == 0) throw_damaged();
    if (frame.width != info_.width || frame.height != info_.height) std::memset(canvas, 0, bytes);
    // The demuxer has checked that the frame lies within the canvas.
    const std::int64_t corner = frame.y_offset * row_bytes + frame.x_offset * kRgba8Bytes;
    const std::uint8_t* decoded =
        WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, canvas + corner, bytes - corner,
                           static_cast<int>(row_bytes));
    WebPDemuxReleaseIterator(&frame);
    if (decoded == nullptr) throw_damaged();
    return Raster{canvas, row_bytes, kRgba8Bytes}.from(request.window);
  }

 private:
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_{nullptr, WebPDemuxDelete};
  ImageInfo info_;
};

}  // namespace

std::unique_ptr<Codec> make_webp_codec() { return std::make_unique<WebpCodec>(); }

}  // namespace stoker::daemon
