#include "daemon/pipeline/sample_builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "daemon/pipeline/padder.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;

bool is_image(const proto::Shape& shape) {
  return (shape.rank() == 2 || shape.rank() == 3) && shape.elements() > 0 &&
         shape[0] <= kMaxPixels / shape[1];
}

void warn_if_fill_changes(double fill, proto::DType dtype, SampleWarning& warning) {
  const Padder padder{fill};
  if (fill == 0 || warning.given() || !padder.changes_in(dtype)) return;
  warning.give(concat("the fill ", describe_change(number_text(fill), padder.value_as(dtype), dtype),
                      ". Choose one that the dtype has, or cast to a dtype that has it first"));
}

}  // namespace

void SampleBuilder::start(const common::TensorView& input) {
  const proto::Shape& shape = input.shape;
  const auto* data = reinterpret_cast<const std::uint8_t*>(input.data);
  draft_.alpha = false;
  draft_.planar = false;
  channel_axis_ = shape.rank() == 3;
  if (is_image(shape)) {
    flat_shape_.reset();
    rebase({shape[1], shape[0], channel_axis_ ? shape[2] : 1, input.dtype}, data);
  } else {
    // Any other tensor is one pixel of many channels, which is all that a value map needs.
    flat_shape_ = shape;
    rebase({1, 1, static_cast<std::int64_t>(shape.elements()), input.dtype}, data);
  }
}

proto::Shape SampleBuilder::shape() const {
  if (flat_shape_) return *flat_shape_;
  const std::int64_t height = draft_.y.size();
  const std::int64_t width = draft_.x.size();
  if (!channel_axis_) return {height, width};
  if (draft_.planar) return {draft_.base.channels, height, width};
  return {height, width, draft_.base.channels};
}

Size SampleBuilder::size() {
  need_image();
  return {draft_.y.size(), draft_.x.size()};
}

std::span<const std::uint8_t> SampleBuilder::file(std::string_view op) {
  if (dtype() != proto::DType::uint8)
    throw BadSample(concat(op, " takes a file's bytes, not ", name(dtype()), " values"));
  const std::span<const std::uint8_t> bytes(realise(), static_cast<std::size_t>(draft_.elements()));
  if (bytes.size() >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b) {
    throw BadSample(concat(
        "the file is compressed with gzip, which ", op, " does not inflate: ",
        "name a tar member without its \".gz\" in fields, or else put ops.python(gzip.decompress) first"));
  }
  return bytes;
}

void SampleBuilder::open_image(ImageMode mode, bool exif, bool shrinkable) {
  const ImageInfo image = decoder_.open(file("decode_image"), mode, exif);
  rebase(image, nullptr);
  encoded_ = true;
  shrinkable_ = shrinkable;
  draft_.alpha = image.channels % 2 == 0;
  draft_.planar = false;
  channel_axis_ = true;
  flat_shape_.reset();
}

void SampleBuilder::crop(const Rect& window) {
  record(window);
  draft_.x.crop(window.left, window.width);
  draft_.y.crop(window.top, window.height);
}

void SampleBuilder::flip() {
  record(GeometryLog::Flip{});
  draft_.x.flip();
}

void SampleBuilder::pad(const Padding& padding, PaddingMode mode, std::span<const double> fill) {
  if (padding == Padding{}) return;
  record(GeometryLog::Pad{padding, mode});
  const Size inner = size();
  check_pixels(padding.left + inner.width + padding.right, padding.top + inner.height + padding.bottom);
  if (mode == PaddingMode::constant) {
    if (fill.size() != 1 && std::ssize(fill) != draft_.base.channels) {
      throw BadSample(
          concat("fill has ", fill.size(), " values, but the image's shape is ", to_string(shape())));
    }
    // A draft has one fill, which goes in before the values are mapped.
    if (!draft_.values.empty() || (!draft_.fill.empty() && !std::ranges::equal(fill, draft_.fill))) settle();
    draft_.fill = fill;
    for (const double value : fill) warn_if_fill_changes(value, draft_.base.dtype, fill_warning_);
  }
  draft_.x.pad(padding.left, padding.right, mode);
  draft_.y.pad(padding.top, padding.bottom, mode);
}

void SampleBuilder::resize(Size to, Filter filter) {
  record(to);
  const Size from = size();
  if (to == from) return;
  check_pixels(to.width, to.height);
  if (draft_.base.palette) filter = Filter::nearest;
  if (filter != Filter::nearest) {
    // The rows that one row of the result is blended from are held at the result's width.
    check_pixels(to.width, from.height / to.height);
    if (!draft_.values.empty() || !draft_.x.is_run() || !draft_.y.is_run()) settle();
  }
  draft_.x.resize(to.width, filter);
  draft_.y.resize(to.height, filter);
  if (encoded_ && shrinkable_ && filter != Filter::nearest) shrink_base(from, to);
}

void SampleBuilder::shrink_base(Size from, Size to) {
  const std::int64_t most =
      std::min({decoder_.most_shrink(), from.width / to.width, from.height / to.height});
  if (most < 2) return;
  const auto factor = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
  const Rect covered = decoder_.shrink(factor);
  draft_.base.width = covered.width / factor;
  draft_.base.height = covered.height / factor;
  draft_.x.shrink_base(factor, covered.left);
  draft_.y.shrink_base(factor, covered.top);
}

void SampleBuilder::map_values(const ValueMap& map) {
  if (map.mean.empty() && map.scale == 0 && map.to == dtype()) return;
  if (map.mean.size() > 1) {
    if (flat_shape_) adopt_shape();
    if (std::ssize(map.mean) != draft_.base.channels) {
      throw BadSample(concat("normalize has values for ", map.mean.size(),
                             " channels, but the sample's shape is ", to_string(shape())));
    }
  }
  draft_.values.push_back(&map);
}

void SampleBuilder::lay_out(bool planar) {
  need_image();
  draft_.planar = planar;
  channel_axis_ = true;
}

void SampleBuilder::decode() {
  if (!encoded_ || decoded_) return;
  static const common::Activity decoding(proto::Stage::decode, "decode_image");
  const common::Activity::Guard activity_guard;
  decoding.enter();
  const Rect window = footprint(draft_);
  decoded_ = {decoder_.decode(window), window, true};
}

void SampleBuilder::rebase(const ImageInfo& base, const std::uint8_t* data) {
  draft_.base = base;
  draft_.x.reset(base.width);
  draft_.y.reset(base.height);
  draft_.fill = {};
  draft_.values.clear();
  data_ = data;
  encoded_ = false;
  decoded_.reset();
}

void SampleBuilder::render(std::uint8_t* out, bool final) {
  if (draft_.elements() == 0) return;
  decode();
  if (decoded_) return renderer_.render(draft_, *decoded_, out, final);
  const std::int64_t pixel_bytes = draft_.base.channels * bytes_of(draft_.base.dtype);
  const Raster all{data_, draft_.base.width * pixel_bytes, pixel_bytes};
  const Rect window = footprint(draft_);
  renderer_.render(draft_, {all.from(window), window}, out, final);
}

const std::uint8_t* SampleBuilder::realise() {
  if (!encoded_ && draft_.values.empty() && !draft_.transposed() && draft_.whole()) return data_;
  // The base may lie in the scratch that was used last.
  std::uint8_t* out = settled_[settles_++ % 2].room(draft_.elements() * bytes_of(dtype()));
  render(out, false);
  return out;
}

void SampleBuilder::settle() {
  // A base is interleaved, so the layout stays pending.
  const bool planar = std::exchange(draft_.planar, false);
  const std::uint8_t* data = realise();
  rebase({draft_.x.size(), draft_.y.size(), draft_.base.channels, dtype(), draft_.base.palette}, data);
  draft_.planar = planar;
}

void SampleBuilder::adopt_shape() {
  const bool palette = draft_.base.palette;
  start(value());
  draft_.base.palette = palette;
}

void SampleBuilder::record(const GeometryLog::Action& action) {
  const Size from = size();
  if (trail_ != nullptr) trail_->steps.push_back({from, action});
}

void SampleBuilder::need_image() {
  if (!flat_shape_) return;
  const proto::Shape flat = *flat_shape_;
  if (!is_image(flat)) {
    throw BadSample(
        concat("a sample of shape ", to_string(flat), " is not an image of 1 to ", kMaxPixels, " pixels"));
  }
  adopt_shape();
}

}  // namespace stoker::daemon
