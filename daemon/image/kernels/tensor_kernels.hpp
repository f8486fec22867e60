#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "daemon/image/kernels/bitmap.hpp"
#include "daemon/image/kernels/render_kernels.hpp"

namespace stoker::daemon::kernels {

/// How a tensor's values follow from an image's levels.
struct ValueTable {
  std::span<const std::byte> entries;  ///< 256 values for each band in turn.
  std::int64_t value_bytes = 0;        ///< It is 1, 2, 4 or 8.
};

/// Writes the values band by band. Set `bypass_cache` if nothing will read them soon.
void write_planes(const Bitmap& image, const ValueTable& table, bool bypass_cache, std::byte* out);
/// Does the same for an RGB image whose values are (level / 255.f - mean) / deviation, which is quicker.
void write_normalized_planes(const Bitmap& image, const Normalization& by, bool bypass_cache, float* out);
/// Writes the values pixel by pixel.
void write_interleaved(const Bitmap& image, const ValueTable& table, std::byte* out);

}  // namespace stoker::daemon::kernels
