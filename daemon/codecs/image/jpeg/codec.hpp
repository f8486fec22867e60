#pragma once

#include <optional>

#include "daemon/codecs/image/codec.hpp"

namespace stoker::daemon {

/// The JPEG codec, for callers that have a decoder of their own for whatever Stoker's does not handle.
class UsualJpegCodec : public Codec {
 public:
  /// Returns whether the open file is of the kind that Stoker's own decoder handles, with valid tables and
  /// all of its markers up to the last. libjpeg decodes such a file without an error, whatever its bits are.
  virtual bool check_usual() = 0;
  /// Decodes a window of a file that check_usual() has accepted, with Stoker's own decoder, as rgba8. Returns
  /// nothing if the file's bits are damaged. It may be called many times.
  virtual std::optional<Raster> decode_usual(const Rect& window, Store* seek_indexes, Scratch& scratch) = 0;
};

std::unique_ptr<UsualJpegCodec> make_usual_jpeg_codec();

}  // namespace stoker::daemon
