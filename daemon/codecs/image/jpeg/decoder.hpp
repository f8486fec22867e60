#pragma once

#include <optional>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/jpeg/block_renderer.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"
#include "daemon/codecs/image/jpeg/seek_index.hpp"

namespace stoker::daemon::jpeg {

/// Stoker's own decoder for the usual kind of JPEG, which Frame describes. At full size it gives the same
/// pixels as libjpeg-turbo.
class Decoder {
 public:
  /// Returns false if the frame's tables or markers are damaged, or this CPU cannot run the decoder. The
  /// frame must stay valid until the last decode().
  bool open(const Frame& frame);
  /// Decodes a window of the image shrunk by 1, 2, 4 or 8 into `scratch`, as rgba8. Returns nothing if the
  /// frame is damaged anywhere. If `indexes` has the file's seek index, it reads little more than the
  /// window's MCUs. Otherwise it reads all MCUs and saves the index, unless `indexes` is null. The pixels are
  /// the same either way.
  std::optional<Raster> decode(const Rect& window, std::int64_t shrink, Store* indexes, Scratch& scratch);
  /// Returns whether the last window had a block with larger coefficients than any real image has. Its pixels
  /// may then differ from libjpeg-turbo's.
  [[nodiscard]] bool met_outsize_block() const { return renderer_.met_outsize_block(); }

 private:
  /// Reads the scan up to `mcu`. If `column` is given, the MCUs on the way are decoded into that column and
  /// the following ones. Otherwise they are skipped.
  bool advance(std::int64_t mcu, std::optional<std::int64_t> column);
  bool seek(std::int64_t mcu);

  const Frame* frame_ = nullptr;
  Scan scan_;
  BlockRenderer renderer_;
  SeekIndex index_;
  bool indexed_ = false;
  std::int64_t mcus_ = 0;
};

}  // namespace stoker::daemon::jpeg
