#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/jpeg/samples.hpp"
#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon::jpeg {

/// Turns coefficients into the pixels of a window, one row of MCUs at a time.
class BlockRenderer {
 public:
  /// Prepares to render a window of the image shrunk by 1, 2, 4 or 8. `frame` must stay valid until the last
  /// render_row(). Returns where in `scratch` the window will be.
  Raster start(const Frame& frame, const Kernels& kernels, const Rect& window, std::int64_t shrink,
               Scratch& scratch);
  /// Returns the MCUs that the window needs.
  [[nodiscard]] const Rect& mcus() const { return mcus_; }
  /// Renders a row of those MCUs, given its blocks in the order of the scan. The rows must come in order.
  void render_row(std::int64_t mcu_row, const std::int16_t* blocks);
  /// Returns whether Kernels::inverse_dct has reported a block since start().
  [[nodiscard]] bool met_out_of_range_block() const { return out_of_range_; }

 private:
  /// The buffers for one component of the MCUs.
  struct Plane {
    std::int64_t blocks = 0;  ///< The number of blocks in a row.
    std::int64_t stride = 0;
    std::int64_t down = 0;  ///< The height of an MCU, in blocks.
    bool dc_only = false;
    /// Where each block of the component's top row lies in a row of MCUs. The last is repeated for whole
    /// vectors.
    std::vector<std::int32_t> offsets{};
    std::int64_t block_row_step = 0;  ///< How much further on the block below one lies.
    std::int16_t* samples = nullptr;  ///< The samples of the last two rows of MCUs.
    std::int16_t* resampled = nullptr;

    [[nodiscard]] std::int16_t* row(std::int64_t y) const {
      return samples + (y & (2 * down * kSide - 1)) * stride;
    }
  };

  void find_mcus();
  void lay_out_planes();
  /// Returns a component's samples for a row of pixels, starting at the left edge of the MCUs.
  const std::int16_t* samples_for(std::int64_t component, std::int64_t y);

  const Frame* frame_ = nullptr;
  const Kernels* kernels_ = nullptr;
  Rect window_;
  std::int64_t shrink_ = 1;
  Rect mcus_;
  std::array<Plane, kMaxComponents> planes_;
  const std::int16_t* blocks_ = nullptr;  ///< Those of the current row of MCUs.
  std::int16_t* spare_ = nullptr;
  Scratch memory_;
  std::uint8_t* out_ = nullptr;
  std::int64_t row_bytes_ = 0;
  bool out_of_range_ = false;
  std::int64_t next_ = 0;  ///< The first row of pixels that is not rendered yet.
};

}  // namespace stoker::daemon::jpeg
