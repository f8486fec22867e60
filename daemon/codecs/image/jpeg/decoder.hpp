#pragma once

#include <optional>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/jpeg/block_renderer.hpp"
#include "daemon/codecs/image/jpeg/scan.hpp"
#include "daemon/codecs/image/jpeg/seek_index.hpp"
#include "daemon/codecs/image/jpeg/survey.hpp"

namespace stoker::daemon::jpeg {

/// Stoker's own decoder for the baseline JPEGs that Frame describes. At full size it gives the same
/// pixels as libjpeg-turbo.
class Decoder {
 public:
  /// Returns false if the frame's tables or markers are damaged, or this CPU cannot run the decoder. The
  /// frame must stay valid until the last decode().
  bool open(const Frame& frame);
  /// Decodes a window of the image shrunk by 1, 2, 4 or 8 into `scratch`, as rgba8. Returns nothing if the
  /// frame is damaged anywhere. If `indexes` has the file's seek index, it reads little more than the
  /// window's MCUs. Otherwise it first surveys all MCUs, and saves the index, unless `indexes` is null. The
  /// pixels are the same either way.
  std::optional<Raster> decode(const Rect& window, std::int64_t shrink, Store* indexes, Scratch& scratch);
  /// Returns whether the last window had a block with larger coefficients than any real image has. Its pixels
  /// may then differ from libjpeg-turbo's.
  [[nodiscard]] bool met_out_of_range_block() const { return renderer_.met_out_of_range_block(); }

 private:
  /// Consecutive MCUs within one restart interval, which are decoded from one checkpoint.
  struct Run {
    Checkpoint start;
    std::int16_t* first = nullptr;
  };

  /// These two decode the MCUs that the renderer needs, and render them. They return false on damage.
  bool render_in_one_run();
  bool render_from_checkpoints();
  /// Loads the file's seek index, or else surveys the scan. Returns false if it is damaged.
  bool find_checkpoints(Store* indexes);
  /// Returns the last MCU up to `mcu` whose checkpoint is known, and that checkpoint.
  [[nodiscard]] std::pair<std::int64_t, Checkpoint> checkpoint_before(std::int64_t mcu) const;
  /// Plans the decoding of the MCUs from `first` up to `end` into `out`. The MCUs between their checkpoint
  /// and `first` go before it.
  void plan_runs(std::int64_t first, std::int64_t end, std::int16_t* out);
  bool decode_runs();

  const Frame* frame_ = nullptr;
  Scan scan_;
  Survey survey_;
  SeekIndex index_;
  bool indexed_ = false;
  std::vector<Run> runs_;
  std::vector<Stretch<std::int16_t>> stretches_;  ///< There is one for each run.
  Scratch coefficients_;
  BlockRenderer renderer_;
};

}  // namespace stoker::daemon::jpeg
