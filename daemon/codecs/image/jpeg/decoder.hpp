#pragma once

#include <optional>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/jpeg/block_renderer.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"
#include "daemon/codecs/image/jpeg/seek_index.hpp"

namespace stoker::daemon::jpeg {

/// Stoker's own decoder for the usual kind of JPEG. At full size it gives libjpeg-turbo's pixels.
class Decoder {
 public:
  /// Gives a window of the image shrunk by 1, 2, 4 or 8, as RGBA quads in `scratch`. It gives nothing for
  /// a frame that is damaged anywhere. With its seek index it reads little more than the window's MCUs.
  /// Without, it reads them all, and leaves the index in `indexes`, unless that is null. The result is the
  /// same.
  std::optional<Raster> decode(const Frame& frame, const Rect& window, std::int64_t shrink, Store* indexes,
                               Scratch& scratch);

 private:
  /// Goes on up to `mcu`. With a column, the MCUs on the way are decoded, from that column on.
  bool advance(std::int64_t mcu, std::optional<std::int64_t> column);
  bool seek(std::int64_t mcu);

  Scan scan_;
  BlockRenderer painter_;
  SeekIndex index_;
  bool indexed_ = false;
  std::int64_t mcus_ = 0;
};

}  // namespace stoker::daemon::jpeg
