#pragma once

#include <cstdint>
#include <memory>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// Counts some memory, for as long as it lives, toward the total that this process holds for images.
class HeldBytes {
 public:
  explicit HeldBytes(std::int64_t bytes) : bytes_(bytes) { total_ += bytes_; }
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;
  ~HeldBytes() { total_ -= bytes_; }

  static std::int64_t total() { return total_; }

 private:
  static inline std::int64_t total_ = 0;
  std::int64_t bytes_;
};

struct PixelMemory {
  explicit PixelMemory(std::int64_t bytes) : held(bytes) {}

  HeldBytes held;
  Scratch scratch;
};

/// An 8-bit image in Pillow's layout: a pixel of one band takes one byte, and a pixel of three or four bands
/// is rgba8. Copies share their memory, so only the code that made a bitmap may write to it. Kernels may read
/// Scratch::kSlack bytes past the end of any row. One thread at a time may use bitmaps.
struct Bitmap {
  /// The rows of a new bitmap are padded to a multiple of this many bytes, which kernels may overwrite.
  static constexpr std::int64_t kRowUnit = 64;

  /// Returns a new bitmap whose pixels are uninitialised.
  static Bitmap make(std::int64_t width, std::int64_t height, std::int64_t bands);
  /// Returns whether a bitmap can have this many bands.
  static bool can_have(std::int64_t bands) { return bands == 1 || bands == 3 || bands == 4; }
  [[nodiscard]] Bitmap make_alike() const { return make(width, height, bands); }

  [[nodiscard]] std::int64_t pixel_bytes() const { return bands == 1 ? 1 : kRgba8Bytes; }
  /// Returns the number of bytes that a row's pixels take.
  [[nodiscard]] std::int64_t used_bytes() const { return width * pixel_bytes(); }
  [[nodiscard]] std::uint8_t* at(std::int64_t x, std::int64_t y) const {
    return data + y * row_bytes + x * pixel_bytes();
  }
  [[nodiscard]] std::uint8_t* row(std::int64_t y) const { return at(0, y); }
  /// Returns a part of the image that shares its memory.
  [[nodiscard]] Bitmap window(const Rect& part) const {
    return {memory, at(part.left, part.top), row_bytes, part.width, part.height, bands};
  }

  std::shared_ptr<PixelMemory> memory;
  std::uint8_t* data = nullptr;
  std::int64_t row_bytes = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t bands = 0;
};

/// Copies the pixels into another bitmap of the same size.
void copy_pixels(const Bitmap& from, const Bitmap& to);
Bitmap copy_of(const Bitmap& image);
Bitmap black_bitmap(std::int64_t width, std::int64_t height, std::int64_t bands);

}  // namespace stoker::daemon
