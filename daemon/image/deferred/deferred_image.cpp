#include "daemon/image/deferred/deferred_image.hpp"

#include <algorithm>
#include <utility>

#include "daemon/image/kernels/affine_kernels.hpp"
#include "daemon/image/kernels/band_kernels.hpp"
#include "daemon/image/kernels/resize_kernels.hpp"

namespace stoker::daemon {
namespace {

constexpr int kMostWaitingSteps = 16;
constexpr std::int64_t kMostHeldBytes = std::int64_t{128} << 20U;

Rect overlap_of(const Rect& a, const Rect& b) {
  const std::int64_t left = std::max(a.left, b.left);
  const std::int64_t top = std::max(a.top, b.top);
  return {left, top, std::min(a.left + a.width, b.left + b.width) - left,
          std::min(a.top + a.height, b.top + b.height) - top};
}

/// The pixels that a nearest-neighbour resize picks along one axis, counted from the first of them.
struct NearestAxis {
  NearestAxis(const AxisResize& axis, Interval positions) {
    const double step = static_cast<double>(axis.end - axis.start) / static_cast<double>(axis.size);
    picks = kernels::nearest_sources(axis.start, step, positions.first + positions.count, axis.length);
    picks.erase(picks.begin(), picks.begin() + positions.first);
    // The picks only rise, until rounding takes them past the end.
    sources.first = std::max<std::int64_t>(picks.front(), 0);
    sources.count = std::max(std::ranges::max(picks), sources.first) + 1 - sources.first;
    for (std::int64_t& pick : picks) pick -= sources.first;
  }

  Interval sources;
  std::vector<std::int64_t> picks;
};

Bitmap resize_to_nearest(DeferredImage& image, const NearestAxis& x, const NearestAxis& y) {
  const Bitmap source = image.read({x.sources.first, y.sources.first, x.sources.count, y.sources.count});
  Bitmap out = black_bitmap(std::ssize(x.picks), std::ssize(y.picks), source.bands);
  kernels::pick(source, x.picks, y.picks, out);
  return out;
}

}  // namespace

DeferredImage::DeferredImage(Bitmap pixels) : pixels_(std::move(pixels)) {}

DeferredImage::DeferredImage(std::int64_t width, std::int64_t height, std::int64_t bands, Compute compute,
                             std::shared_ptr<ReadHistory> history)
    : pixels_{nullptr, nullptr, 0, width, height, bands},
      compute_(std::move(compute)),
      history_(std::move(history)) {}

Bitmap DeferredImage::read(const Rect& window) {
  const bool again = std::exchange(was_read_, true);
  const bool expects_more = history_ && std::exchange(history_->repeated, again);
  if (compute_) {
    // Computing may call Python, and so let another thread read this image and drop `compute_`.
    const Compute compute = compute_;
    if (!again && !expects_more && window.width * window.height < width() * height()) return compute(window);
    Bitmap whole = compute(bounds());
    // The pixels of a crop may be a window onto a large image, all of which they would keep.
    if (HeldBytes::total() > kMostHeldBytes) whole = copy_of(whole);
    // If another thread has been quicker, its pixels may be in use already.
    if (std::exchange(compute_, nullptr)) pixels_ = std::move(whole);
    waiting_steps_ = 0;
  }
  return pixels_.window(window);
}

SharedImage DeferredImage::derive(std::int64_t width, std::int64_t height, std::int64_t bands,
                                  Compute compute) const {
  auto derived = std::make_shared<DeferredImage>(width, height, bands, std::move(compute));
  derived->waiting_steps_ = waiting_steps_ + 1;
  if (waiting_steps_ >= kMostWaitingSteps || HeldBytes::total() > kMostHeldBytes) derived->read();
  return derived;
}

SharedImage crop_later(const SharedImage& image, const Rect& window) {
  return image->derive(window.width, window.height, image->bands(), [image, window](const Rect& part) {
    const Rect wanted{window.left + part.left, window.top + part.top, part.width, part.height};
    const Rect inside = overlap_of(wanted, image->bounds());
    if (inside.width == part.width && inside.height == part.height) return image->read(inside);
    Bitmap out = black_bitmap(part.width, part.height, image->bands());
    if (inside.width > 0 && inside.height > 0) {
      copy_pixels(image->read(inside), out.window({inside.left - wanted.left, inside.top - wanted.top,
                                                   inside.width, inside.height}));
    }
    return out;
  });
}

SharedImage resize_later(const SharedImage& image, const AxisResize& across, const AxisResize& down,
                         bool down_first) {
  return image->derive(across.size, down.size, image->bands(), [=](const Rect& part) {
    const Interval columns{part.left, part.width};
    const Interval rows{part.top, part.height};
    if (across.filter == Filter::nearest) return resize_to_nearest(*image, {across, columns}, {down, rows});
    const Interval x = across.sources_of(columns);
    const Interval y = down.sources_of(rows);
    const Bitmap source = image->read({x.first, y.first, x.count, y.count});
    if (down_first) return kernels::resize_across(kernels::resize_down(source, down, rows), across, columns);
    return kernels::resize_down(kernels::resize_across(source, across, columns), down, rows);
  });
}

SharedImage mirror_later(const SharedImage& image) {
  return image->derive(image->width(), image->height(), image->bands(), [image](Rect part) {
    part.left = image->width() - part.left - part.width;
    return kernels::mirror(image->read(part));
  });
}

SharedImage turn_upside_down_later(const SharedImage& image) {
  return image->derive(image->width(), image->height(), image->bands(), [image](Rect part) {
    part.top = image->height() - part.top - part.height;
    return kernels::turn_upside_down(image->read(part));
  });
}

SharedImage transpose_later(const SharedImage& image) {
  return image->derive(image->height(), image->width(), image->bands(), [image](const Rect& part) {
    return kernels::transpose(image->read({part.top, part.left, part.height, part.width}));
  });
}

SharedImage change_pixels_later(const SharedImage& image, std::int64_t bands,
                                std::function<Bitmap(const Bitmap&)> change) {
  return image->derive(
      image->width(), image->height(), bands,
      [image, change = std::move(change)](const Rect& part) { return change(image->read(part)); });
}

}  // namespace stoker::daemon
