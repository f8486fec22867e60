#include "daemon/pipeline/sample_builder.hpp"

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns whether the axes from `first` on are (H, W) or (H, W, C), with at least one value.
bool is_image(const proto::Shape& shape, std::size_t first) {
  return (shape.rank() == first + 2 || shape.rank() == first + 3) && shape.elements() > 0 &&
         shape[first] <= kMaxPixels / shape[first + 1];
}

[[noreturn]] void refuse_as_image(const proto::Shape& shape) {
  throw common::BadSample(proto::concat("a sample of shape ", to_string(shape), " is not an image of 1 to ",
                                        kMaxPixels, " pixels"));
}

}  // namespace

void SampleBuilder::start(const common::TensorView& tensor, bool frame_axis) {
  const proto::Shape& shape = tensor.shape;
  const auto* data = reinterpret_cast<const std::uint8_t*>(tensor.data);
  const std::size_t first = frame_axis ? 1 : 0;
  if (is_image(shape, first)) {
    PendingImage::Axes axes{.channels = shape.rank() == first + 3};
    if (frame_axis) axes.frames = shape[0];
    tensor_shape_.reset();
    image_.start({shape[first + 1], shape[first], axes.channels ? shape[first + 2] : 1, tensor.dtype}, data,
                 axes);
    return;
  }
  if (frame_axis) refuse_as_image(shape);
  tensor_shape_ = shape;
  image_.start({1, 1, static_cast<std::int64_t>(shape.elements()), tensor.dtype}, data, {});
}

void SampleBuilder::start(const ImageInfo& info, PixelSource& source, PendingImage::Axes axes) {
  tensor_shape_.reset();
  image_.start(info, source, axes);
}

PendingImage& SampleBuilder::values_by_channel() {
  if (tensor_shape_) restart_with_own_shape();
  return image_;
}

void SampleBuilder::become_image() {
  if (!is_image(*tensor_shape_, 0)) refuse_as_image(*tensor_shape_);
  restart_with_own_shape();
}

void SampleBuilder::restart_with_own_shape() {
  // Palette indices are still indices after a reshape.
  const bool palette = image_.plan().base.palette;
  start(value());
  image_.plan().base.palette = palette;
}

}  // namespace stoker::daemon
