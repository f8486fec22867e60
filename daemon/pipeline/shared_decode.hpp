#pragma once

#include <optional>

#include "daemon/codecs/image/image_decoder.hpp"

namespace stoker::daemon {

/// Lets several fields that are views of one image file decode it once. The first of them to run opens the
/// file, and the first that needs pixels decodes all of them.
struct SharedDecode {
  std::optional<ImageDecoder> decoder;
  std::optional<ImageInfo> info;  ///< It is set once the current sample's file is open.
  std::optional<Raster> pixels;

  void begin_sample() {
    info.reset();
    pixels.reset();
  }
};

}  // namespace stoker::daemon
