#include "daemon/codecs/image/image_decoder.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "daemon/codecs/image/rgba8.hpp"
#include "daemon/codecs/signature.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  std::string_view signature;  ///< The file's first bytes. A "?" matches any byte.
  /// Null for an unsupported format, which is listed only so that an error can name it.
  std::unique_ptr<Codec> (*make)() = nullptr;
};

constexpr std::array kFormats{
    Format{"JPEG", "\xff\xd8\xff", make_jpeg_codec},
    Format{"PNG", "\x89PNG\r\n\x1a\n", make_png_codec},
    Format{"WebP", "RIFF????WEBP", make_webp_codec},
    Format{"BMP", "BM", make_bmp_codec},
    Format{"GIF", "GIF8", make_gif_codec},
    Format{"TIFF", "II*\0"sv, make_tiff_codec},
    Format{"TIFF", "MM\0*"sv, make_tiff_codec},
    Format{"TIFF", "II+\0"sv, make_tiff_codec},
    Format{"TIFF", "MM\0+"sv, make_tiff_codec},
    Format{"PBM", "P1", make_pnm_codec},
    Format{"PBM", "P4", make_pnm_codec},
    Format{"PGM", "P2", make_pnm_codec},
    Format{"PGM", "P5", make_pnm_codec},
    Format{"PPM", "P3", make_pnm_codec},
    Format{"PPM", "P6", make_pnm_codec},
    Format{"a PAM image", "P7\n"},
    Format{"a PFM image", "Pf\n"},
    Format{"a PFM image", "PF\n"},
    Format{"a JPEG 2000 image", "????jP  "},
    Format{"a JPEG XL image", "\xff\x0a"},
    Format{"a JPEG XL image", "????JXL "},
    Format{"an AVIF or HEIF image, or a video", "????ftyp"},
};

[[noreturn]] void refuse(std::string_view what) {
  std::vector<std::string_view> known;
  for (const Format& format : kFormats) {
    if (format.make != nullptr && (known.empty() || known.back() != format.name))
      known.push_back(format.name);
  }
  throw common::BadSample(
      proto::concat("the file is ", what, ", not a ", proto::alternatives(known), " image"));
}

std::size_t recognise(std::string_view file) {
  for (std::size_t i = 0; i < kFormats.size(); ++i) {
    if (!matches(file, kFormats[i].signature)) continue;
    if (kFormats[i].make == nullptr) refuse(kFormats[i].name);
    return i;
  }
  refuse(describe_unknown(file));
}

/// Computes ITU-R 601 luma as Pillow does. The result is rgba8 too, so it can be resampled without another
/// copy.
Raster to_grey(const Raster& rgba, const Rect& window, Scratch& scratch) {
  auto* out = scratch.room<std::uint32_t>(window.width * window.height);
  const Raster grey{reinterpret_cast<const std::uint8_t*>(out), window.width * kRgba8Bytes, kRgba8Bytes};
  for (std::int64_t y = 0; y < window.height; ++y) {
    const std::uint8_t* pixel = rgba.at(0, y);
    for (std::int64_t x = 0; x < window.width; ++x, pixel += kRgba8Bytes) {
      *out++ = (pixel[0] * 19595U + pixel[1] * 38470U + pixel[2] * 7471U + 0x8000U) >> 16U;
    }
  }
  return grey;
}

/// Converts 16-bit grey to opaque rgba8. Any value over 255 becomes white.
Raster clip_grey(const Raster& deep, const Rect& window, Scratch& scratch) {
  auto* out = scratch.room<std::uint32_t>(window.width * window.height);
  const Raster rgba8{reinterpret_cast<const std::uint8_t*>(out), window.width * kRgba8Bytes, kRgba8Bytes};
  for (std::int64_t y = 0; y < window.height; ++y) {
    for (std::int64_t x = 0; x < window.width; ++x) {
      std::uint16_t value = 0;
      std::memcpy(&value, deep.at(x, y), sizeof(value));
      *out++ = std::min<std::uint32_t>(value, 255) * 0x010101U | 0xff000000U;
    }
  }
  return rgba8;
}

}  // namespace

ImageDecoder::ImageDecoder(std::shared_ptr<MediaStores> stores)
    : stores_(stores ? std::move(stores) : std::make_shared<MediaStores>()), codecs_(kFormats.size()) {}

ImageInfo ImageDecoder::open(std::span<const std::uint8_t> file, ImageMode mode, bool exif) {
  codec_ = nullptr;
  const std::size_t format = recognise({reinterpret_cast<const char*>(file.data()), file.size()});
  std::unique_ptr<Codec>& codec = codecs_[format];
  if (!codec) codec = kFormats[format].make();
  stored_ = codec->open(file);
  check_pixels(stored_.width, stored_.height);
  orientation_ = codec->orientation(exif);
  codec_ = codec.get();
  file_ = file;
  const bool deep_grey = stored_.dtype == proto::DType::uint16 && stored_.channels == 1;
  mode_ = mode == ImageMode::clipped_rgb && !deep_grey ? ImageMode::rgb : mode;
  shrink_ = 1;

  result_ = stored_;
  if (mode != ImageMode::unchanged) result_ = {stored_.width, stored_.height, channels_of(mode)};
  if (orientation_.transpose) std::swap(result_.width, result_.height);
  return result_;
}

Rect ImageDecoder::shrink(std::int64_t factor) {
  STOKER_CHECK(codec_ != nullptr && factor <= max_shrink());
  shrink_ = factor;
  Rect covered{0, 0, whole().width * factor, whole().height * factor};
  // Along a mirrored axis, the stored image's last pixels come first.
  if (orientation_.transpose ? orientation_.mirror_y : orientation_.mirror_x)
    covered.left = result_.width - covered.width;
  if (orientation_.transpose ? orientation_.mirror_x : orientation_.mirror_y)
    covered.top = result_.height - covered.height;
  return covered;
}

Rect ImageDecoder::whole() const {
  return {0, 0, divide_up(result_.width, shrink_), divide_up(result_.height, shrink_)};
}

Raster ImageDecoder::decode(const Rect& window) {
  STOKER_CHECK(codec_ != nullptr);
  STOKER_CHECK(window.left >= 0 && window.width > 0 && window.left + window.width <= whole().width);
  STOKER_CHECK(window.top >= 0 && window.height > 0 && window.top + window.height <= whole().height);
  if (const auto pixels = stores_->decoded ? decode_cached(*stores_->decoded, window) : std::nullopt)
    return *pixels;
  return decode_file(window, stores_->seek_indexes ? &*stores_->seek_indexes : nullptr);
}

Raster ImageDecoder::decode_file(const Rect& window, Store* seek_indexes) {
  const Rect stored =
      orientation_.stored(window, divide_up(stored_.width, shrink_), divide_up(stored_.height, shrink_));
  const bool unchanged = mode_ == ImageMode::unchanged || mode_ == ImageMode::clipped_rgb;
  Raster pixels =
      std::exchange(codec_, nullptr)->decode({stored, unchanged, shrink_, seek_indexes}, decoded_);
  if (!orientation_.upright()) pixels = orientation_.make_upright(pixels, window, upright_);
  if (mode_ == ImageMode::clipped_rgb) return clip_grey(pixels, window, grey_);
  return mode_ == ImageMode::grey ? to_grey(pixels, window, grey_) : pixels;
}

/// Reads the window from the cache of decoded images, and adds the image if it is missing. Returns nothing if
/// the cache has neither the image nor room for it.
std::optional<Raster> ImageDecoder::decode_cached(Store& cache, const Rect& window) {
  std::uint64_t key = content_key(file_);
  for (const std::int64_t option :
       {std::int64_t{static_cast<std::uint8_t>(mode_)}, shrink_, std::int64_t{orientation_.mirror_x},
        std::int64_t{orientation_.mirror_y}, std::int64_t{orientation_.transpose}}) {
    key = common::derive(key, option);
  }
  const Rect all = whole();
  const std::int64_t pixel_bytes = result_.channels * static_cast<std::int64_t>(size_of(result_.dtype));
  const Store::Entry entry{key, all.height, all.width * pixel_bytes};
  std::uint8_t* rows = cached_.room(window.height * entry.stride());
  if (cache.load(entry, window.top, window.height, rows)) {
    return Raster{rows + window.left * pixel_bytes, entry.stride(), pixel_bytes};
  }
  if (!cache.admits(entry)) return std::nullopt;

  const Raster pixels = decode_file(all, nullptr);
  rows = cached_.room(all.height * entry.stride());
  for (std::int64_t y = 0; y < all.height; ++y) {
    if (pixels.pixel_bytes == pixel_bytes) {
      std::memcpy(rows + y * entry.stride(), pixels.at(0, y), entry.row_bytes);
    } else {
      pack_rgba8(pixels.at(0, y), all.width, 0, pixel_bytes, rows + y * entry.stride());
    }
  }
  cache.save(entry, rows);
  return pixels.from(window);
}

}  // namespace stoker::daemon
