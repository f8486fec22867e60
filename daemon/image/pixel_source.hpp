#pragma once

#include <cstdint>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// A window of the pixels of one frame of a base image.
struct BasePixels {
  Raster raster;  ///< Its origin is the window's top left corner.
  Rect window;
  bool slack = false;  ///< Whether Scratch::kSlack bytes after the pixels may be read.
};

/// A base image whose pixels are costly to produce, such as an encoded file. It is asked for them as late as
/// possible, and only for the window that the result depends on.
class PixelSource {
 public:
  PixelSource() = default;
  PixelSource(const PixelSource&) = delete;
  PixelSource& operator=(const PixelSource&) = delete;
  virtual ~PixelSource() = default;

  /// Returns the largest factor that shrink() accepts. It is a power of two, and 1 if it cannot shrink.
  [[nodiscard]] virtual std::int64_t max_shrink() const = 0;
  /// Makes the image `factor` times smaller, rounded up. Returns the part of the full image that the small
  /// one covers, which may reach past its edges.
  virtual Rect shrink(std::int64_t factor) = 0;
  /// Decodes what a window of every frame needs, so that frame() meets no bad input. It is called at most
  /// once for a sample. Throws BadSample.
  virtual void read(const Rect& window) = 0;
  /// Returns that window of one frame. It lasts until the next call, and Scratch::kSlack bytes after it may
  /// be read.
  virtual Raster frame(std::int64_t index) = 0;
};

}  // namespace stoker::daemon
