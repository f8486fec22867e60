#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stoker::daemon {

inline constexpr std::int64_t kMaxPixels = std::int64_t{1} << 28;

/// Throws BadSample for an image of more than kMaxPixels. Call it before allocating.
void check_pixels(std::int64_t width, std::int64_t height);

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit; }

/// The size of an rgba8 pixel, which has up to four uint8 channels and is padded to the size that the kernels
/// work on.
inline constexpr std::int64_t kRgba8Bytes = 4;

/// A rectangle of an image, in pixels.
struct Rect {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;
};

/// A view of pixels that it does not own. A pixel's channels are adjacent, and padding may follow them.
struct Raster {
  const std::uint8_t* data = nullptr;
  std::int64_t row_bytes = 0;
  std::int64_t pixel_bytes = 0;

  [[nodiscard]] const std::uint8_t* at(std::int64_t x, std::int64_t y) const {
    return data + y * row_bytes + x * pixel_bytes;
  }
  /// Returns the same pixels, with the window's corner as the origin.
  [[nodiscard]] Raster from(const Rect& window) const {
    return {at(window.left, window.top), row_bytes, pixel_bytes};
  }
};

/// Memory that is reused from sample to sample.
class Scratch {
 public:
  /// How many bytes a kernel may read past the room that was requested.
  static constexpr std::int64_t kSlack = 64;

  /// Returns uninitialised room for `count` values, aligned to a cache line. Room from earlier calls becomes
  /// invalid.
  template <class T = std::uint8_t>
  T* room(std::int64_t count) {
    return static_cast<T*>(reserve(static_cast<std::size_t>(count) * sizeof(T)));
  }

 private:
  struct Free {
    void operator()(void* memory) const;
  };

  void* reserve(std::size_t bytes);

  std::unique_ptr<void, Free> memory_;
  std::size_t capacity_ = 0;
};

/// Returns a * b / 255, rounded as Pillow rounds it.
constexpr std::uint8_t multiply_levels(unsigned a, unsigned b) {
  const unsigned product = a * b + 128;
  return static_cast<std::uint8_t>((product + (product >> 8U)) >> 8U);
}

}  // namespace stoker::daemon
