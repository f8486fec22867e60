#include "daemon/image/pending_image.hpp"

#include <algorithm>
#include <utility>

#include "common/errors.hpp"
#include "daemon/image/kernels/colour_kernels.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void PendingImage::start(const ImageInfo& base, const std::uint8_t* pixels, Axes axes) {
  set_base(base, pixels);
  plan_.alpha = false;
  set_layout(ImageLayout::hwc);
  axes_ = axes;
}

void PendingImage::start(const ImageInfo& base, PixelSource& source, Axes axes) {
  start(base, nullptr, axes);
  source_ = &source;
  plan_.alpha = base.channels % 2 == 0;
}

proto::Shape image_shape(Size size, std::int64_t channels, const PendingImage::Axes& axes,
                         ImageLayout layout) {
  const auto [height, width] = size;
  if (layout == ImageLayout::cthw) return {channels, axes.frames.value(), height, width};
  proto::Shape frame{height, width, channels};
  if (layout == ImageLayout::chw) frame = proto::Shape{channels, height, width};
  if (!axes.channels) frame = proto::Shape{height, width};
  return axes.frames ? frame.stacked(*axes.frames) : frame;
}

proto::Shape PendingImage::shape() const { return image_shape(size(), channels(), axes_, plan_.layout); }

MutableRaster PendingImage::mutable_raster() {
  const ImageLayout layout = std::exchange(plan_.layout, ImageLayout::hwc);
  if (own_pixels_ == nullptr || !equals_base()) render_as_new_base();
  plan_.layout = layout;
  return {own_pixels_, dtype(), frames(), size(), channels()};
}

void PendingImage::map_values(const ValueMap& map) {
  if (map.is_identity(dtype())) return;
  if (patch_) {
    const std::int64_t count = std::ssize(patch_values_) / bytes_of(dtype());
    std::vector<std::uint8_t> mapped(count * bytes_of(map.to));
    map.apply(patch_values_.data(), dtype(), mapped.data(), count);
    patch_values_ = std::move(mapped);
  }
  plan_.values.push_back(&map);
}

std::uint8_t* PendingImage::add_patch(const Rect& window) {
  if (patch_) materialize();
  patch_ = window;
  patch_values_.resize(window.width * window.height * channels() * bytes_of(dtype()));
  return patch_values_.data();
}

void PendingImage::change_frames(const std::function<Bitmap(const Bitmap&)>& change) {
  STOKER_CHECK(fits_bitmap());
  if (patch_ || !plan_.values.empty()) materialize();
  const auto [height, width] = size();
  Bitmap all;
  for (std::int64_t frame = 0; frame < frames(); ++frame) {
    const BasePixels base = read_base(frame);
    Bitmap input{
        bitmap_.memory, const_cast<std::uint8_t*>(base.raster.data), base.raster.row_bytes, width, height,
        channels()};
    if (!base.slack || base.raster.pixel_bytes != input.pixel_bytes() || !plan_.only_crops()) {
      input = input.make_alike();
      renderer_.render(plan_, base, input);
    }
    const Bitmap result = change(input);
    if (frame == 0)
      all = frames() == 1 ? result : Bitmap::make(result.width, result.height * frames(), result.bands);
    if (frames() > 1)
      copy_pixels(result, all.window({0, frame * result.height, result.width, result.height}));
  }
  replace(all, {all.height / frames(), all.width});
}

void PendingImage::replace(Bitmap rows, Size size) {
  set_base({size.width, size.height, channels(), dtype(), plan_.base.palette}, rows.data);
  pixels_ = {rows.data, rows.row_bytes, rows.used_bytes() / size.width};
  base_is_bitmap_ = true;
  bitmap_ = std::move(rows);
}

void PendingImage::set_fill(std::span<const double> fill) {
  check_fill(fill);
  // A plan has only one fill, which is put in before the values are mapped.
  if (patch_ || !plan_.values.empty() || (!plan_.fill.empty() && !std::ranges::equal(fill, plan_.fill)))
    materialize();
  plan_.fill = fill;
}

void PendingImage::fill_pixels(std::span<const double> fill, std::uint8_t* out, std::int64_t count,
                               std::int64_t pixel_bytes) {
  check_fill(fill);
  repeat_pixel(fill, dtype(), channels(), {out, static_cast<std::size_t>(count * pixel_bytes)}, pixel_bytes);
}

void PendingImage::check_fill(std::span<const double> fill) {
  if (fill.size() != 1 && std::ssize(fill) != channels()) {
    throw common::BadSample(
        proto::concat("fill has ", fill.size(), " values, but the image's shape is ", to_string(shape())));
  }
  for (const double value : fill) {
    if (value == 0 || fill_warning_.given() || !changes_when_stored(value, dtype())) continue;
    fill_warning_.give(
        proto::concat("the fill ", describe_change(number_text(value), stored_value(value, dtype()), dtype()),
                      ". Choose one that the dtype has, or cast to a dtype that has it first"));
  }
}

void PendingImage::materialize() {
  // A base is always HWC, so the layout stays pending.
  const ImageLayout layout = std::exchange(plan_.layout, ImageLayout::hwc);
  if (equals_base()) {
    // An earlier crop may have removed all the padding that the fill was for.
    plan_.fill = {};
  } else {
    render_as_new_base();
  }
  plan_.layout = layout;
}

void PendingImage::read_source() {
  if (source_ == nullptr || source_window_) return;
  source_->read(source_window_.emplace(footprint(plan_)));
}

const std::uint8_t* PendingImage::compute() {
  return equals_base() && base_is_dense() ? pixels_.data : render_to_scratch();
}

void PendingImage::render(std::uint8_t* out, bool bypass_cache) {
  if (plan_.elements() == 0) return;
  const bool frames_lie_in_planes = plan_.transposed() && plan_.layout == ImageLayout::cthw;
  const std::int64_t frame_bytes =
      plan_.elements() / (frames_lie_in_planes ? channels() : 1) * bytes_of(dtype());
  for (std::int64_t frame = 0; frame < frames(); ++frame, out += frame_bytes) {
    renderer_.render(plan_, read_base(frame), out, bypass_cache);
    if (patch_) write_patch(out);
  }
}

BasePixels PendingImage::read_base(std::int64_t frame) {
  read_source();
  if (source_window_) return {source_->frame(frame), *source_window_, true};
  const Rect window = footprint(plan_);
  return {pixels_.from({window.left, frame * plan_.base.height + window.top}), window, base_is_bitmap_};
}

void PendingImage::write_patch(std::uint8_t* frame) const {
  const Rect& window = patch_.value();
  const std::int64_t width = size().width;
  const std::int64_t value_bytes = bytes_of(dtype());
  const std::int64_t pixel_bytes = channels() * value_bytes;
  for (std::int64_t y = 0; y < window.height; ++y) {
    const std::uint8_t* values = patch_values_.data() + y * window.width * pixel_bytes;
    const std::int64_t first = (window.top + y) * width + window.left;
    if (!plan_.transposed()) {
      std::copy_n(values, window.width * pixel_bytes, frame + first * pixel_bytes);
      continue;
    }
    for (std::int64_t c = 0; c < channels(); ++c) {
      copy_strided(values + c * value_bytes, channels(), window.width, value_bytes,
                   frame + (c * plan_.plane_stride() + first) * value_bytes);
    }
  }
}

bool PendingImage::base_is_dense() const {
  const std::int64_t pixel_bytes = channels() * bytes_of(plan_.base.dtype);
  return pixels_.pixel_bytes == pixel_bytes && pixels_.row_bytes == plan_.base.width * pixel_bytes;
}

bool PendingImage::equals_base() const {
  return source_ == nullptr && !patch_ && plan_.values.empty() && !plan_.transposed() &&
         plan_.keeps_geometry();
}

void PendingImage::set_base(const ImageInfo& base, const std::uint8_t* pixels) {
  plan_.base = base;
  plan_.x.reset(base.width);
  plan_.y.reset(base.height);
  plan_.fill = {};
  plan_.values.clear();
  patch_.reset();
  const std::int64_t pixel_bytes = base.channels * bytes_of(base.dtype);
  pixels_ = {pixels, base.width * pixel_bytes, pixel_bytes};
  base_is_bitmap_ = false;
  own_pixels_ = nullptr;
  source_ = nullptr;
  source_window_.reset();
  // The new base may lie in what was last computed, or be decoded from it.
  if (std::exchange(spare_written_, false)) spare_ = 1 - spare_;
}

std::uint8_t* PendingImage::render_to_scratch() {
  std::uint8_t* out = scratch_[spare_].room(frames() * plan_.elements() * bytes_of(dtype()));
  spare_written_ = true;
  render(out, false);
  return out;
}

void PendingImage::render_as_new_base() {
  std::uint8_t* pixels = render_to_scratch();
  set_base({plan_.x.size(), plan_.y.size(), channels(), dtype(), plan_.base.palette}, pixels);
  own_pixels_ = pixels;
}

void PendingImage::apply_table(std::span<const std::uint8_t> table) {
  if (dtype() != proto::DType::uint8)
    throw common::BadSample(proto::concat("a lookup table takes uint8 values, not ", name(dtype())));
  if (fits_bitmap())
    return change_frames([&](const Bitmap& frame) { return kernels::look_up(frame, table); });
  std::uint8_t* const values = mutable_raster().data;
  for (std::int64_t i = 0; i < frames() * plan_.elements(); ++i)
    values[i] = table[i % channels() * kLevels + values[i]];
}

}  // namespace stoker::daemon
