#include "daemon/codecs/image/formats/plain_codec.hpp"

#include <cstring>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Converts a row to rgba8. It takes the high byte of each little-endian value.
template <int kChannels, int kBytes>
void expand_row(const std::uint8_t* pixel, std::int64_t pixel_bytes, std::int64_t width, std::uint8_t* out) {
  constexpr int kStep = kChannels < 3 ? 0 : kBytes;
  pixel += kBytes - 1;
  for (std::int64_t x = 0; x < width; ++x, pixel += pixel_bytes, out += kRgba8Bytes) {
    out[0] = pixel[0];
    out[1] = pixel[kStep];
    out[2] = pixel[2 * kStep];
    out[3] = kChannels % 2 == 0 ? pixel[(kChannels - 1) * kBytes] : 255;
  }
}

constexpr std::array kExpanders{
    std::array{expand_row<1, 1>, expand_row<2, 1>, expand_row<3, 1>, expand_row<4, 1>},
    std::array{expand_row<1, 2>, expand_row<2, 2>, expand_row<3, 2>, expand_row<4, 2>}};

}  // namespace

Raster PlainCodec::decode(const DecodeRequest& request, Scratch& scratch) {
  if (request.unchanged) return read(request, scratch);
  if (info_.dtype != proto::DType::uint8 && info_.dtype != proto::DType::uint16) {
    throw common::BadSample(proto::concat("a ", name_, " of ", proto::name(info_.dtype),
                                          " values has no 8-bit form: decode it with mode=\"unchanged\""));
  }
  const Raster stored = read(request, stored_);
  const auto expand = kExpanders.at(size_of(info_.dtype) - 1).at(info_.channels - 1);
  const std::int64_t width = request.window.width;
  std::uint8_t* rgba8 = scratch.room(width * request.window.height * kRgba8Bytes);
  for (std::int64_t y = 0; y < request.window.height; ++y) {
    const std::uint8_t* row = stored.at(0, y);
    std::uint8_t* out = rgba8 + y * width * kRgba8Bytes;
    if (palette_) {
      for (std::int64_t x = 0; x < width; ++x)
        std::memcpy(out + x * kRgba8Bytes, &(*palette_)[row[x]], kRgba8Bytes);
    } else {
      expand(row, stored.pixel_bytes, width, out);
    }
  }
  return {rgba8, width * kRgba8Bytes, kRgba8Bytes};
}

void PlainCodec::describe(const ImageInfo& info) {
  if (info.width <= 0 || info.height <= 0)
    fail(proto::concat("it is ", info.width, " wide and ", info.height, " high"));
  check_pixels(info.width, info.height);
  info_ = info;
  palette_.reset();
}

PlainCodec::Palette& PlainCodec::start_palette() {
  info_.palette = true;
  Palette& palette = palette_.emplace();
  palette.fill({0, 0, 0, 255});
  return palette;
}

void PlainCodec::detect_grey_palette(std::int64_t colours) {
  Palette& palette = palette_.value();
  const auto grey = [](std::int64_t index) {
    const auto level = static_cast<std::uint8_t>(index);
    return Colour{level, level, level, 255};
  };
  for (std::int64_t i = 0; i < colours; ++i) {
    if (palette[i] != grey(i)) return;
  }
  for (std::int64_t i = colours; i < std::ssize(palette); ++i) palette[i] = grey(i);
  info_.palette = false;
}

void PlainCodec::fail(std::string_view why) const {
  throw common::BadSample(proto::concat("the ", name_, " cannot be decoded: ", why));
}

void PlainCodec::fail_truncated(std::size_t file_bytes) const {
  fail(proto::concat("it is cut short at byte ", file_bytes));
}

void PlainCodec::refuse(std::string_view feature) const {
  throw common::BadSample(proto::concat("a ", name_, " with ", feature, " is not supported"));
}

}  // namespace stoker::daemon
