#include "daemon/image/render/renderer.hpp"

#include <cstring>
#include <span>

namespace stoker::daemon {
namespace {

bool fits_rgba8(const ImageInfo& image) {
  return image.dtype == proto::DType::uint8 && image.channels <= kRgba8Bytes;
}

/// Copies pixel `map[i] - shift` of the row to pixel `i` of `out`, and skips the entries that are kFill.
/// A pixel has `kBytes` bytes, or `any_bytes` if `kBytes` is 0.
template <std::int64_t kBytes>
void gather(const std::uint8_t* row, std::int64_t any_bytes, std::span<const std::int32_t> map,
            std::int64_t shift, std::uint8_t* out, std::int64_t out_bytes) {
  const std::int64_t bytes = kBytes != 0 ? kBytes : any_bytes;
  for (const std::int32_t entry : map) {
    if (entry != AxisSampling::kFill) std::memcpy(out, row + (entry - shift) * bytes, bytes);
    out += out_bytes;
  }
}

}  // namespace

Rect footprint(const RenderPlan& plan) {
  const Interval x = footprint(plan.x);
  const Interval y = footprint(plan.y);
  return {x.first, y.first, x.count, y.count};
}

void Renderer::render(const RenderPlan& plan, const BasePixels& base, std::uint8_t* out, bool bypass_cache) {
  writer_.start(plan, out, bypass_cache);
  render_rows(plan, base);
}

void Renderer::render(const RenderPlan& plan, const BasePixels& base, const Bitmap& out) {
  writer_.start(plan, out);
  render_rows(plan, base);
}

void Renderer::render_rows(const RenderPlan& plan, const BasePixels& base) {
  if (!plan.filtered()) {
    render_unfiltered(plan, base);
  } else if (fits_rgba8(plan.base)) {
    rgba8_resampler_.start(plan, base.raster, base.window.width, base.slack);
    render_filtered(plan, rgba8_resampler_, kRgba8Bytes);
  } else {
    float_resampler_.start(plan, base.raster, base.window.width);
    render_filtered(plan, float_resampler_, base.raster.pixel_bytes);
  }
  writer_.finish();
}

void Renderer::render_unfiltered(const RenderPlan& plan, const BasePixels& base) {
  const Raster& raster = base.raster;
  const std::int64_t width = plan.x.size();
  const bool contiguous = plan.x.is_contiguous();
  // In a small tensor the cost per row dominates, so adjacent rows are written as one.
  if (contiguous && !base.slack && raster.row_bytes == width * raster.pixel_bytes && plan.y.is_contiguous()) {
    return writer_.write(0, width * plan.y.size(), raster.data, raster.pixel_bytes);
  }

  // Pixels that are copied anyway may as well be widened to rgba8, which the kernels split into planes.
  const bool widen = !contiguous && fits_rgba8(plan.base) && plan.transposed();
  const std::int64_t pixel_bytes = widen ? kRgba8Bytes : raster.pixel_bytes;
  const std::uint8_t* fill_row = make_fill_row(plan, pixel_bytes);
  std::uint8_t* gathered = gathered_.room(width * pixel_bytes);
  if (fill_row != nullptr) std::memcpy(gathered, fill_row, width * pixel_bytes);
  constexpr std::array kBySize{gather<0>, gather<1>, gather<2>, gather<3>, gather<4>};
  const auto gather_row = kBySize[raster.pixel_bytes < std::ssize(kBySize) ? raster.pixel_bytes : 0];

  for (std::int64_t y = 0; y < plan.y.size(); ++y) {
    const std::int32_t entry = plan.y.map()[y];
    const std::uint8_t* row = entry == AxisSampling::kFill ? fill_row : raster.at(0, entry - base.window.top);
    if (entry != AxisSampling::kFill && !contiguous) {
      gather_row(row, raster.pixel_bytes, plan.x.map(), base.window.left, gathered, pixel_bytes);
      row = gathered;
    }
    writer_.write(y * width, width, row, pixel_bytes);
  }
}

template <class Resampler>
void Renderer::render_filtered(const RenderPlan& plan, Resampler& resampler, std::int64_t pixel_bytes) {
  const std::int64_t width = plan.x.size();
  const std::uint8_t* fill_row = make_fill_row(plan, pixel_bytes);
  for (std::int64_t y = 0; y < plan.y.size(); ++y) {
    if (plan.y.map()[y] == AxisSampling::kFill) {
      writer_.write(y * width, width, fill_row, pixel_bytes);
      continue;
    }
    std::uint8_t* row = resampler.row(y);
    for (std::int64_t x = 0; fill_row != nullptr && x < width; ++x) {
      if (plan.x.map()[x] == AxisSampling::kFill) std::memcpy(row + x * pixel_bytes, fill_row, pixel_bytes);
    }
    writer_.write(y * width, width, row, pixel_bytes);
  }
}

const std::uint8_t* Renderer::make_fill_row(const RenderPlan& plan, std::int64_t pixel_bytes) {
  if (plan.fill.empty()) return nullptr;
  fill_row_.resize(plan.x.size() * pixel_bytes);
  repeat_pixel(plan.fill, plan.base.dtype, plan.base.channels, fill_row_, pixel_bytes);
  return fill_row_.data();
}

}  // namespace stoker::daemon
