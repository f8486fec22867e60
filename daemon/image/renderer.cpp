#include "daemon/image/renderer.hpp"

#include <cstring>
#include <span>

namespace stoker::daemon {
namespace {

bool fits_quads(const ImageInfo& image) {
  return image.dtype == proto::DType::uint8 && image.channels <= kRgba8Bytes;
}

/// Copies the pixels that `map` names, less `shift`, and leaves the places of the fill alone.
/// With `kBytes` of 0 their size is not a constant.
template <std::int64_t kBytes>
void pick(const std::uint8_t* row, std::int64_t any_bytes, std::span<const std::int32_t> map,
          std::int64_t shift, std::uint8_t* out, std::int64_t out_bytes) {
  const std::int64_t bytes = kBytes != 0 ? kBytes : any_bytes;
  for (const std::int32_t entry : map) {
    if (entry != Axis::kFill) std::memcpy(out, row + (entry - shift) * bytes, bytes);
    out += out_bytes;
  }
}

}  // namespace

Rect footprint(const PendingImage& draft) {
  const Stretch x = footprint(draft.x);
  const Stretch y = footprint(draft.y);
  return {x.first, y.first, x.count, y.count};
}

void Renderer::render(const PendingImage& draft, const BasePixels& base, std::uint8_t* out, bool final) {
  writer_.start(draft, out, final);
  if (!draft.filtered()) {
    render_picked(draft, base);
  } else if (fits_quads(draft.base)) {
    quads_.start(draft, base.raster, base.window.width, base.slack);
    render_filtered(draft, quads_, kRgba8Bytes);
  } else {
    floats_.start(draft, base.raster, base.window.width);
    render_filtered(draft, floats_, base.raster.pixel_bytes);
  }
  writer_.finish();
}

void Renderer::render_picked(const PendingImage& draft, const BasePixels& base) {
  const Raster& raster = base.raster;
  const std::int64_t width = draft.x.size();
  const bool run = draft.x.is_run();
  // Small tensors are mostly overhead unless their rows are taken as one.
  if (run && !base.slack && raster.row_bytes == width * raster.pixel_bytes && draft.y.is_run()) {
    return writer_.write(0, width * draft.y.size(), raster.data, raster.pixel_bytes);
  }

  // Pixels that are copied anyway may as well become quads, from which the kernels make planes.
  const bool widen = !run && fits_quads(draft.base) && draft.transposed();
  const std::int64_t pixel_bytes = widen ? kRgba8Bytes : raster.pixel_bytes;
  const std::uint8_t* fill_row = make_fill_row(draft, pixel_bytes);
  std::uint8_t* picked = picked_.room(width * pixel_bytes);
  if (fill_row != nullptr) std::memcpy(picked, fill_row, width * pixel_bytes);
  constexpr std::array kBySize{pick<0>, pick<1>, pick<2>, pick<3>, pick<4>};
  const auto pick_row = kBySize[raster.pixel_bytes < std::ssize(kBySize) ? raster.pixel_bytes : 0];

  for (std::int64_t y = 0; y < draft.y.size(); ++y) {
    const std::int32_t entry = draft.y.map()[y];
    const std::uint8_t* row = entry == Axis::kFill ? fill_row : raster.at(0, entry - base.window.top);
    if (entry != Axis::kFill && !run) {
      pick_row(row, raster.pixel_bytes, draft.x.map(), base.window.left, picked, pixel_bytes);
      row = picked;
    }
    writer_.write(y * width, width, row, pixel_bytes);
  }
}

template <class Resampler>
void Renderer::render_filtered(const PendingImage& draft, Resampler& resampler, std::int64_t pixel_bytes) {
  const std::int64_t width = draft.x.size();
  const std::uint8_t* fill_row = make_fill_row(draft, pixel_bytes);
  for (std::int64_t y = 0; y < draft.y.size(); ++y) {
    if (draft.y.map()[y] == Axis::kFill) {
      writer_.write(y * width, width, fill_row, pixel_bytes);
      continue;
    }
    std::uint8_t* row = resampler.row(y);
    for (std::int64_t x = 0; fill_row != nullptr && x < width; ++x) {
      if (draft.x.map()[x] == Axis::kFill) std::memcpy(row + x * pixel_bytes, fill_row, pixel_bytes);
    }
    writer_.write(y * width, width, row, pixel_bytes);
  }
}

const std::uint8_t* Renderer::make_fill_row(const PendingImage& draft, std::int64_t pixel_bytes) {
  if (draft.fill.empty()) return nullptr;
  fill_row_.assign(draft.x.size() * pixel_bytes, 0);
  const proto::DType dtype = draft.base.dtype;
  for (std::int64_t c = 0; c < draft.base.channels; ++c) {
    convert(&draft.fill[c % std::ssize(draft.fill)], proto::DType::float64, &fill_row_[c * bytes_of(dtype)],
            dtype, 1);
  }
  for (std::int64_t x = 1; x < draft.x.size(); ++x)
    std::memcpy(&fill_row_[x * pixel_bytes], fill_row_.data(), pixel_bytes);
  return fill_row_.data();
}

}  // namespace stoker::daemon
