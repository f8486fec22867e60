#include "daemon/image/geometry.hpp"

#include <algorithm>
#include <bit>

#include "common/errors.hpp"
#include "daemon/image/bitmap_geometry.hpp"

namespace stoker::daemon {
namespace {

AffineMap translation(std::int64_t x, std::int64_t y) {
  return {.dx = static_cast<double>(x), .dy = static_cast<double>(y)};
}

AffineMap scaling(Size from, Size to) {
  return {.xx = static_cast<double>(to.width) / static_cast<double>(from.width),
          .yy = static_cast<double>(to.height) / static_cast<double>(from.height)};
}

AffineMap inverse_of(const kernels::AffineMatrix& m) {
  const double determinant = m[0] * m[4] - m[1] * m[3];
  AffineMap map{m[4] / determinant, -m[1] / determinant, 0, -m[3] / determinant, m[0] / determinant, 0};
  const Point origin = map(Point{-m[2], -m[5]});
  map.dx = origin.x;
  map.dy = origin.y;
  return map;
}

/// Has the source do as much as it can of the resize that was just planned, without going below its size.
void shrink_source(PixelSource& source, RenderPlan& plan, Size from, Size to) {
  const std::int64_t limit = std::min({source.max_shrink(), from.width / to.width, from.height / to.height});
  if (limit < 2) return;
  const auto factor = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(limit)));
  const Rect covered = source.shrink(factor);
  plan.base.width = covered.width / factor;
  plan.base.height = covered.height / factor;
  plan.x.shrink_base(factor, covered.left);
  plan.y.shrink_base(factor, covered.top);
}

}  // namespace

void crop_image(PendingImage& image, const Rect& window) {
  image.log({image.size(), {window.height, window.width}, translation(-window.left, -window.top)});
  image.plan().x.crop(window.left, window.width);
  image.plan().y.crop(window.top, window.height);
}

void flip_image(PendingImage& image) {
  const Size size = image.size();
  image.log({size, size, {.xx = -1, .dx = static_cast<double>(size.width)}});
  image.plan().x.flip();
}

void flip_image_vertically(PendingImage& image) {
  const Size size = image.size();
  image.log({size, size, {.yy = -1, .dy = static_cast<double>(size.height)}});
  image.plan().y.flip();
}

void pad_image(PendingImage& image, const Padding& padding, PaddingMode mode, std::span<const double> fill) {
  if (padding == Padding{}) return;
  const Size from = image.size();
  const Size to{padding.top + from.height + padding.bottom, padding.left + from.width + padding.right};
  image.log({from, to, translation(padding.left, padding.top), mode});
  check_pixels(to.width, to.height);
  if (mode == PaddingMode::constant) image.set_fill(fill);
  image.plan().x.pad(padding.left, padding.right, mode);
  image.plan().y.pad(padding.top, padding.bottom, mode);
}

void resize_image(PendingImage& image, Size to, const Resampling& how) {
  const Size from = image.size();
  image.log({from, to, scaling(from, to)});
  if (to == from) return;
  check_pixels(to.width, to.height);
  RenderPlan& plan = image.plan();
  const Filter filter = plan.base.palette ? Filter::nearest : how.filter;
  if (filter != Filter::nearest) {
    // The resampler holds all the rows that one row of the result is blended from, at the result's width.
    check_pixels(to.width, from.height / to.height);
    if (how.exact) return resize_exactly(image, to, filter);
    if (!plan.values.empty() || !plan.only_crops()) image.materialize();
  }
  plan.x.resize(to.width, filter, how.antialias);
  plan.y.resize(to.height, filter, how.antialias);
  if (image.source() != nullptr && filter != Filter::nearest) shrink_source(*image.source(), plan, from, to);
}

void warp_image(PendingImage& image, const kernels::AffineMatrix& matrix, Size to, Filter filter,
                std::span<const double> fill) {
  check_pixels(to.width, to.height);
  image.log({.from = image.size(), .to = to, .map = inverse_of(matrix), .warp = matrix});
  warp_pixels(image, matrix, to, image.has_palette() ? Filter::nearest : filter, fill);
}

void repeat_on_mask(PendingImage& mask, const GeometryStep& step, std::span<const double> fill) {
  const AffineMap& map = step.map;
  STOKER_CHECK(mask.size() == step.from);
  if (step.warp) return warp_image(mask, *step.warp, step.to, Filter::nearest, fill);
  if (step.flips_across()) return flip_image(mask);
  if (step.flips_down()) return flip_image_vertically(mask);
  if (map.xx != 1 || map.yy != 1) return resize_image(mask, step.to, {Filter::nearest});

  // The step is a translation. Pad where the result reaches beyond the mask, and crop where it falls short.
  const auto x = static_cast<std::int64_t>(map.dx);
  const auto y = static_cast<std::int64_t>(map.dy);
  const auto positive = [](std::int64_t value) { return std::max<std::int64_t>(value, 0); };
  const Padding padding{positive(x), positive(y), positive(step.to.width - step.from.width - x),
                        positive(step.to.height - step.from.height - y)};
  pad_image(mask, padding, step.outside, fill);
  crop_image(mask, {positive(-x), positive(-y), step.to.width, step.to.height});
}

}  // namespace stoker::daemon
