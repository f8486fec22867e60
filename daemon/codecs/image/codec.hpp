#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/codecs/image/exif.hpp"
#include "daemon/codecs/image/raster.hpp"
#include "proto/field.hpp"

namespace stoker::daemon {

/// The properties of an image that its header gives.
struct ImageInfo {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t channels = 0;  ///< If there are two or four, the last one is alpha.
  proto::DType dtype = proto::DType::uint8;
  bool palette = false;  ///< Whether the values are palette indices, which must not be blended.
};

class Store;

/// Says which part of an image to decode, and in which form.
struct DecodeRequest {
  Rect window;
  /// If true, the result has the stored values that open() described. If false, it is rgba8.
  bool unchanged = false;
  /// The window refers to the image shrunk by this factor, with its size rounded up.
  std::int64_t shrink = 1;
  Store* seek_indexes = nullptr;
};

/// Decodes one image format. A codec holds one file at a time, which must stay valid from open() until
/// decode() returns.
class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  /// Drops any earlier file, reads this one's header and describes its stored values. Throws BadSample.
  virtual ImageInfo open(std::span<const std::uint8_t> file) = 0;
  /// Returns the open file's EXIF block, which may be empty. It stays valid until decode() is called.
  virtual std::span<const std::uint8_t> exif() = 0;
  /// Returns how to make the open file's pixels upright. `by_exif` says whether the user wants EXIF to be
  /// followed.
  virtual Orientation orientation(bool by_exif) {
    return by_exif ? Orientation::from_exif(exif()) : Orientation{};
  }
  /// Returns the largest power of two by which the codec can shrink an image while it decodes.
  [[nodiscard]] virtual std::int64_t max_shrink() const { return 1; }
  /// Decodes the window into `scratch`, with the same values that a full decode has there. It may be called
  /// once per open(). Throws BadSample.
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
