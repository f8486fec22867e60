#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/image/pending_image.hpp"

namespace stoker::daemon {

/// The current sample of one field, as the ops of its chain pass it on. Every tensor is kept as a pending
/// image, so that ops on its values are fused too. A tensor that is no image counts as one pixel with many
/// channels. Any call may throw BadSample.
class SampleBuilder {
 public:
  /// Geometry steps are added to `log`, unless it is null.
  explicit SampleBuilder(GeometryLog* log = nullptr) : image_(log) {}

  /// Replaces the sample with a tensor, whose data must last until write. With `frame_axis`, its first axis
  /// counts the frames of an image.
  void start(const common::TensorView& tensor, bool frame_axis = false);
  /// Replaces the sample with an image that has yet to be decoded. `source` must last until write.
  void start(const ImageInfo& info, PixelSource& source, PendingImage::Axes axes = {});

  [[nodiscard]] proto::DType dtype() const { return image_.dtype(); }
  [[nodiscard]] proto::Shape shape() const { return tensor_shape_ ? *tensor_shape_ : image_.shape(); }
  [[nodiscard]] bool has_frame_axis() const { return !tensor_shape_ && image_.has_frame_axis(); }
  /// Returns nothing if the sample is not an image.
  [[nodiscard]] std::optional<Size> image_size() const {
    return tensor_shape_ ? std::nullopt : std::optional(image_.size());
  }

  /// Returns the sample as an image, for an op to edit. Throws BadSample if its shape is not an image's.
  PendingImage& image() {
    if (tensor_shape_) become_image();
    return image_;
  }
  /// Returns the sample for an op that only maps values, and so takes any shape.
  PendingImage& values() { return image_; }
  /// The same, for an op that maps each channel differently. Each value of a vector is a channel.
  PendingImage& values_by_channel();
  /// Gives the sample a shape with as many elements. It moves no value.
  void reshape(const proto::Shape& shape) { tensor_shape_ = shape; }

  /// Computes the sample, for an op that makes another from it and then calls start(). The new sample may
  /// point into the result.
  common::TensorView value() {
    return {dtype(), shape(), reinterpret_cast<const std::byte*>(image_.compute())};
  }

  /// Gives the sample's value for the next of OpSignature::extras.
  void add_extra(std::int64_t extra) { extras_.push_back(extra); }
  std::vector<std::int64_t>& extras() { return extras_; }

  /// Decodes as much of an encoded image as the result needs. Nothing may edit the image afterwards.
  void decode() { image_.read_source(); }
  /// Writes exactly the sample's bytes.
  void write(std::byte* out) { image_.render(reinterpret_cast<std::uint8_t*>(out), true); }

 private:
  void become_image();
  /// Computes the sample, and starts again from it, so that the pending image has the axes of shape().
  void restart_with_own_shape();

  PendingImage image_;
  /// The sample's shape if that is not the pending image's: after a reshape, or if it is no image.
  std::optional<proto::Shape> tensor_shape_;
  std::vector<std::int64_t> extras_;
};

}  // namespace stoker::daemon
