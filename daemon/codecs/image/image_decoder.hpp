#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "daemon/codecs/image/codec.hpp"
#include "daemon/codecs/image/exif.hpp"
#include "daemon/codecs/image/image_stores.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

enum class ImageMode : std::uint8_t {
  rgb,
  grey,
  rgba,
  unchanged,
  clipped_rgb,  ///< As rgb, but 16-bit grey is clipped to 255, as Pillow does, and not cut to its high byte.
};

/// kVaries where the file decides.
constexpr std::int64_t channels_of(ImageMode mode) {
  constexpr std::array<std::int64_t, 5> kChannels{3, 1, 4, proto::kVaries, 3};
  return kChannels.at(static_cast<std::size_t>(mode));
}

/// Decodes images of any known encoding, one at a time. The bytes decide which, never a name.
class ImageDecoder {
 public:
  /// `stores` may be null.
  explicit ImageDecoder(std::shared_ptr<ImageStores> stores = nullptr);

  /// Reads the header, and describes what decode will give: with `exif`, the upright image.
  /// `file` must last until decode returns. Throws BadSample, also past kMaxPixels.
  ImageInfo open(std::span<const std::uint8_t> file, ImageMode mode, bool exif);
  /// The largest power of two that shrink takes for the open file.
  [[nodiscard]] std::int64_t most_shrink() const { return codec_->most_shrink(); }
  /// Has decode work on an image this many times smaller, rounded up. Returns the part of the full image
  /// that the small one covers, which reaches past the edges where a pixel is only partly filled.
  Rect shrink(std::int64_t factor);
  /// Once per open. Gives a window of the image, with the values that a full decode has there, and with
  /// Scratch::kSlack readable bytes after it. It lasts until the next decode. Throws BadSample.
  Raster decode(const Rect& window);

 private:
  /// Of what decode takes its window from.
  [[nodiscard]] Rect whole() const;
  Raster decode_file(const Rect& window, Store* seek_indexes);
  std::optional<Raster> decode_through(Store& cache, const Rect& window);

  std::shared_ptr<ImageStores> stores_;
  std::vector<std::unique_ptr<Codec>> codecs_;
  Codec* codec_ = nullptr;
  std::span<const std::uint8_t> file_;
  ImageMode mode_ = ImageMode::rgb;
  ImageInfo stored_;
  ImageInfo result_;
  Orientation orientation_;
  std::int64_t shrink_ = 1;
  Scratch decoded_;
  Scratch turned_;
  Scratch grey_;
  Scratch cached_;
};

}  // namespace stoker::daemon
