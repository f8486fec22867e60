#pragma once

#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/float_resampler.hpp"
#include "daemon/image/pending_image.hpp"
#include "daemon/image/rgba8_resampler.hpp"
#include "daemon/image/row_writer.hpp"

namespace stoker::daemon {

/// The least of its base that a draft reads.
Rect footprint(const PendingImage& draft);

/// The pixels of a draft's base, as far as it reads them.
struct BasePixels {
  Raster raster;  ///< Its origin is the window's corner.
  Rect window;
  bool slack = false;  ///< Whether Scratch::kSlack bytes after the pixels may be read.
};

/// Computes drafts, a row at a time.
class Renderer {
 public:
  /// Writes exactly the bytes of a draft that has some. With `final`, nothing reads them soon.
  void render(const PendingImage& draft, const BasePixels& base, std::uint8_t* out, bool final);

 private:
  void render_picked(const PendingImage& draft, const BasePixels& base);
  template <class Resampler>
  void render_filtered(const PendingImage& draft, Resampler& resampler, std::int64_t pixel_bytes);
  /// A row of the result that is all fill, or null if the draft has no fill.
  const std::uint8_t* make_fill_row(const PendingImage& draft, std::int64_t pixel_bytes);

  Rgba8Resampler quads_;
  FloatResampler floats_;
  RowWriter writer_;
  Scratch picked_;
  std::vector<std::uint8_t> fill_row_;
};

}  // namespace stoker::daemon
