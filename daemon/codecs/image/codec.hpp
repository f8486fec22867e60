#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/codecs/image/exif.hpp"
#include "daemon/codecs/image/raster.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// What an image's header says.
struct ImageInfo {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t channels = 0;  ///< With two or four, the last is alpha.
  proto::DType dtype = proto::DType::uint8;
  bool palette = false;  ///< The values are indices, which must not be blended.
};

class Store;

/// What to decode of an image.
struct DecodeRequest {
  Rect window;
  bool unchanged = false;   ///< Whether to give the values that open described, and not RGBA quads.
  std::int64_t shrink = 1;  ///< The window is of an image this many times smaller, rounded up.
  Store* seek_indexes = nullptr;
};

/// One encoding. It holds one file at a time, which must last from open until decode returns.
class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  /// Drops any earlier file and reads this one's header. Describes the values as stored. Throws BadSample.
  virtual ImageInfo open(std::span<const std::uint8_t> file) = 0;
  /// The open file's EXIF block, or nothing. It lasts until decode.
  virtual std::span<const std::uint8_t> exif() = 0;
  /// How to turn the open file's pixels, given whether the user asks for EXIF to be followed.
  virtual Orientation orientation(bool by_exif) {
    return by_exif ? Orientation::from_exif(exif()) : Orientation{};
  }
  /// The largest power of two by which it can shrink an image while it decodes.
  [[nodiscard]] virtual std::int64_t most_shrink() const { return 1; }
  /// Once per open. Gives the window, in `scratch`, with the values that a full decode has there.
  /// Throws BadSample.
  virtual Raster decode(const DecodeRequest& request, Scratch& scratch) = 0;
};

std::unique_ptr<Codec> make_bmp_codec();
std::unique_ptr<Codec> make_gif_codec();
std::unique_ptr<Codec> make_jpeg_codec();
std::unique_ptr<Codec> make_png_codec();
std::unique_ptr<Codec> make_pnm_codec();
std::unique_ptr<Codec> make_tiff_codec();
std::unique_ptr<Codec> make_webp_codec();

}  // namespace stoker::daemon
