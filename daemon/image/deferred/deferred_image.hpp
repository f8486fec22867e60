#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "daemon/image/kernels/bitmap.hpp"
#include "daemon/image/kernels/exact_taps.hpp"

namespace stoker::daemon {

/// Remembers whether the latest image of a source was read more than once, as for several views of it.
struct ReadHistory {
  bool repeated = false;
};

/// An image that never changes, and whose pixels are computed only when they are read. The first read
/// computes just its window, and asks the image before it for just what that needs. A second read computes
/// and keeps the whole image, so that all further ones share the work.
class DeferredImage {
 public:
  using Compute = std::function<Bitmap(const Rect& window)>;

  explicit DeferredImage(Bitmap pixels);
  /// With a `history`, even the first read computes the whole image if the source's previous image was read
  /// more than once.
  DeferredImage(std::int64_t width, std::int64_t height, std::int64_t bands, Compute compute,
                std::shared_ptr<ReadHistory> history = nullptr);

  [[nodiscard]] std::int64_t width() const { return pixels_.width; }
  [[nodiscard]] std::int64_t height() const { return pixels_.height; }
  [[nodiscard]] std::int64_t bands() const { return pixels_.bands; }
  [[nodiscard]] Rect bounds() const { return {0, 0, width(), height()}; }

  /// The window must lie within the image, and must not be empty.
  Bitmap read(const Rect& window);
  Bitmap read() { return read(bounds()); }

  /// Returns an image that `compute` makes from this one. It is computed at once if too many steps wait, or
  /// if images hold much memory, since a small deferred image keeps all that it is made from.
  [[nodiscard]] std::shared_ptr<DeferredImage> derive(std::int64_t width, std::int64_t height,
                                                      std::int64_t bands, Compute compute) const;

 private:
  Bitmap pixels_;  ///< It has no memory while `compute_` is set.
  Compute compute_;
  std::shared_ptr<ReadHistory> history_;
  bool was_read_ = false;
  int waiting_steps_ = 0;
};

using SharedImage = std::shared_ptr<DeferredImage>;

/// Whatever part of the window lies outside the image is black.
SharedImage crop_later(const SharedImage& image, const Rect& window);
/// `down_first` says which pass comes first. That changes the result, which is rounded after each.
SharedImage resize_later(const SharedImage& image, const AxisResize& across, const AxisResize& down,
                         bool down_first);
SharedImage mirror_later(const SharedImage& image);
SharedImage turn_upside_down_later(const SharedImage& image);
SharedImage transpose_later(const SharedImage& image);
/// `change` works on each pixel by itself, and returns an image with that many bands.
SharedImage change_pixels_later(const SharedImage& image, std::int64_t bands,
                                std::function<Bitmap(const Bitmap&)> change);

}  // namespace stoker::daemon
