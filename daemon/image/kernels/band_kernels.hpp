#pragma once

#include <cstdint>
#include <span>

#include "daemon/image/kernels/bitmap.hpp"

// Kernels that move pixels or their bands, and change no value.

namespace stoker::daemon::kernels {

Bitmap band_of(const Bitmap& image, std::int64_t band);
/// Joins three or four images of one band and one size. The byte that pads three bands is `padding`.
Bitmap merge_bands(std::span<const Bitmap> bands, std::uint8_t padding);
Bitmap mirror(const Bitmap& image);
Bitmap turn_upside_down(const Bitmap& image);
/// Swaps the rows with the columns.
Bitmap transpose(const Bitmap& image);
/// Writes the bands of all pixels with no padding between them.
void pack_bands(const Bitmap& image, std::uint8_t* out);

}  // namespace stoker::daemon::kernels
