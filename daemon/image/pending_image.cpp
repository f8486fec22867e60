#include "daemon/image/pending_image.hpp"

#include <algorithm>
#include <utility>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void PendingImage::start(const ImageInfo& base, const std::uint8_t* pixels, Axes axes) {
  set_base(base, pixels);
  plan_.alpha = false;
  plan_.planar = false;
  axes_ = axes;
}

void PendingImage::start(const ImageInfo& base, PixelSource& source, Axes axes) {
  start(base, nullptr, axes);
  source_ = &source;
  plan_.alpha = base.channels % 2 == 0;
}

proto::Shape PendingImage::shape() const {
  const auto [height, width] = size();
  const proto::Shape frame = !axes_.channels ? proto::Shape{height, width}
                             : plan_.planar  ? proto::Shape{channels(), height, width}
                                             : proto::Shape{height, width, channels()};
  return axes_.frames ? frame.stacked(*axes_.frames) : frame;
}

MutableRaster PendingImage::mutable_raster() {
  const bool planar = std::exchange(plan_.planar, false);
  if (own_pixels_ == nullptr || !equals_base()) render_as_new_base();
  plan_.planar = planar;
  return {own_pixels_, dtype(), frames(), size(), channels()};
}

void PendingImage::set_fill(std::span<const double> fill) {
  if (fill.size() != 1 && std::ssize(fill) != channels()) {
    throw common::BadSample(
        proto::concat("fill has ", fill.size(), " values, but the image's shape is ", to_string(shape())));
  }
  // A plan has only one fill, which is put in before the values are mapped.
  if (!plan_.values.empty() || (!plan_.fill.empty() && !std::ranges::equal(fill, plan_.fill))) materialize();
  plan_.fill = fill;
  for (const double value : fill) {
    if (value == 0 || fill_warning_.given() || !changes_when_stored(value, dtype())) continue;
    fill_warning_.give(
        proto::concat("the fill ", describe_change(number_text(value), stored_value(value, dtype()), dtype()),
                      ". Choose one that the dtype has, or cast to a dtype that has it first"));
  }
}

void PendingImage::materialize() {
  // A base is always HWC, so the layout stays pending.
  const bool planar = std::exchange(plan_.planar, false);
  if (equals_base()) {
    // An earlier crop may have removed all the padding that the fill was for.
    plan_.fill = {};
  } else {
    render_as_new_base();
  }
  plan_.planar = planar;
}

void PendingImage::read_source() {
  if (source_ != nullptr && !source_pixels_) source_pixels_ = source_->read(footprint(plan_));
}

const std::uint8_t* PendingImage::compute() { return equals_base() ? pixels_ : render_to_scratch(); }

void PendingImage::render(std::uint8_t* out, bool bypass_cache) {
  if (plan_.elements() == 0) return;
  read_source();
  BasePixels base;
  if (source_pixels_) {
    base = *source_pixels_;
  } else {
    const std::int64_t pixel_bytes = channels() * bytes_of(plan_.base.dtype);
    const Raster all{pixels_, plan_.base.width * pixel_bytes, pixel_bytes};
    const Rect window = footprint(plan_);
    base = {all.from(window), window, false, all.row_bytes * plan_.base.height};
  }
  renderer_.render(plan_, base, out, bypass_cache);
  for (std::int64_t frame = 1; frame < frames(); ++frame) {
    base.raster.data += base.frame_bytes;
    out += plan_.elements() * bytes_of(dtype());
    renderer_.render(plan_, base, out, bypass_cache);
  }
}

bool PendingImage::equals_base() const {
  return source_ == nullptr && plan_.values.empty() && !plan_.transposed() && plan_.keeps_geometry();
}

void PendingImage::set_base(const ImageInfo& base, const std::uint8_t* pixels) {
  plan_.base = base;
  plan_.x.reset(base.width);
  plan_.y.reset(base.height);
  plan_.fill = {};
  plan_.values.clear();
  tables_in_use_ = 0;
  pixels_ = pixels;
  own_pixels_ = nullptr;
  source_ = nullptr;
  source_pixels_.reset();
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

std::span<std::uint8_t> PendingImage::add_lookup_table() {
  if (dtype() != proto::DType::uint8)
    throw common::BadSample(proto::concat("a lookup table takes uint8 values, not ", name(dtype())));
  if (tables_in_use_ == tables_.size()) tables_.push_back({proto::DType::uint8, {}, {}});
  ValueMap& map = tables_[tables_in_use_++];
  map.table.resize(kLevels * channels());
  plan_.values.push_back(&map);
  return map.table;
}

}  // namespace stoker::daemon
