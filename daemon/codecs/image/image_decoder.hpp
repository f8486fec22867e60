#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "daemon/codecs/image/codec.hpp"
#include "daemon/codecs/image/exif.hpp"
#include "daemon/codecs/image/raster.hpp"
#include "daemon/codecs/media_stores.hpp"

namespace stoker::daemon {

enum class ImageMode : std::uint8_t {
  rgb,
  grey,
  rgba,
  unchanged,
  /// Like rgb, but 16-bit grey is clipped to 255, as in Pillow, instead of cut to its high byte.
  clipped_rgb,
};

/// Returns the number of channels that a mode gives, or kVaries if that depends on the file.
constexpr std::int64_t channels_of(ImageMode mode) {
  constexpr std::array<std::int64_t, 5> kChannels{3, 1, 4, proto::kVaries, 3};
  return kChannels.at(static_cast<std::size_t>(mode));
}

/// Decodes images of any supported format, one at a time. The format is recognised from the bytes, never from
/// a file name.
class ImageDecoder {
 public:
  /// `stores` may be null.
  explicit ImageDecoder(std::shared_ptr<MediaStores> stores = nullptr);

  /// Reads the header, and describes the image that decode() will give, which is upright if `exif` is set.
  /// `file` must stay valid until decode() returns. Throws BadSample, also if the image has more than
  /// kMaxPixels.
  ImageInfo open(std::span<const std::uint8_t> file, ImageMode mode, bool exif);
  /// Returns the largest power of two that shrink() accepts for the open file.
  [[nodiscard]] std::int64_t max_shrink() const { return codec_->max_shrink(); }
  /// Makes decode() work on the image shrunk by this factor, with its size rounded up. Returns the part of
  /// the full image that the shrunk one covers. That reaches past the edges if the size is not a multiple of
  /// the factor.
  Rect shrink(std::int64_t factor);
  /// Decodes a window of the image, with the same values that a full decode has there. It may be called once
  /// per open(). The result has Scratch::kSlack readable bytes after it, and stays valid until the next
  /// decode(). Throws BadSample.
  Raster decode(const Rect& window);

 private:
  /// Returns the bounds of the upright, shrunk image that decode() takes its window from.
  [[nodiscard]] Rect whole() const;
  Raster decode_file(const Rect& window, Store* seek_indexes);
  std::optional<Raster> decode_cached(Store& cache, const Rect& window);

  std::shared_ptr<MediaStores> stores_;
  std::vector<std::unique_ptr<Codec>> codecs_;
  Codec* codec_ = nullptr;
  std::span<const std::uint8_t> file_;
  ImageMode mode_ = ImageMode::rgb;
  ImageInfo stored_;
  ImageInfo result_;
  Orientation orientation_;
  std::int64_t shrink_ = 1;
  Scratch decoded_;
  Scratch upright_;
  Scratch grey_;
  Scratch cached_;
};

}  // namespace stoker::daemon
