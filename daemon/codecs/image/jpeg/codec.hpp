#pragma once

#include <optional>

#include "daemon/codecs/image/codec.hpp"

namespace stoker::daemon {

/// The JPEG codec, with direct access to Stoker's decoder of baseline files. It is for callers that have
/// another decoder than libjpeg to fall back on.
class BaselineJpegCodec : public Codec {
 public:
  /// Returns whether the open file is of the kind that jpeg::Frame describes, with valid tables and
  /// all of its markers up to the last. libjpeg decodes such a file without an error, whatever its bits are.
  virtual bool check_baseline() = 0;
  /// Decodes a window of a file that check_baseline() has accepted, with Stoker's own decoder, as rgba8.
  /// Returns nothing if the file's bits are damaged. It may be called many times.
  virtual std::optional<Raster> decode_baseline(const Rect& window, Store* seek_indexes,
                                                Scratch& scratch) = 0;
};

std::unique_ptr<BaselineJpegCodec> make_baseline_jpeg_codec();

}  // namespace stoker::daemon
