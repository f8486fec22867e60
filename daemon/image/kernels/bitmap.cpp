#include "daemon/image/kernels/bitmap.hpp"

#include <algorithm>

namespace stoker::daemon {

Bitmap Bitmap::make(std::int64_t width, std::int64_t height, std::int64_t bands) {
  Bitmap image{nullptr, nullptr, 0, width, height, bands};
  image.row_bytes = divide_up(image.used_bytes(), kRowUnit) * kRowUnit;
  image.memory = std::make_shared<PixelMemory>(image.row_bytes * height);
  image.data = image.memory->scratch.room(image.row_bytes * height);
  return image;
}

void copy_pixels(const Bitmap& from, const Bitmap& to) {
  for (std::int64_t y = 0; y < from.height; ++y) std::copy_n(from.row(y), from.used_bytes(), to.row(y));
}

Bitmap copy_of(const Bitmap& image) {
  Bitmap copy = image.make_alike();
  copy_pixels(image, copy);
  return copy;
}

Bitmap black_bitmap(std::int64_t width, std::int64_t height, std::int64_t bands) {
  Bitmap image = Bitmap::make(width, height, bands);
  std::fill_n(image.data, image.row_bytes * height, 0);
  return image;
}

}  // namespace stoker::daemon
