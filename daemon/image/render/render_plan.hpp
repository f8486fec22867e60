#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/codecs/image/codec.hpp"
#include "daemon/image/render/axis_sampling.hpp"
#include "daemon/image/value_map.hpp"

namespace stoker::daemon {

/// The order of an image's axes. The frames of a clip come first, except in `cthw`, which only a clip can
/// have.
enum class ImageLayout : std::uint8_t { hwc, chw, cthw };

/// Describes how to compute a result from an existing image, which is called its *base*. The steps are, in
/// this order: sample the base along both axes, put in the fill, map the values, and lay out the channels.
struct RenderPlan {
  ImageInfo base;
  bool alpha = false;  ///< Whether the last channel is opacity, by which a filter weighs the others.
  AxisSampling x;
  AxisSampling y;
  /// The value of constant padding: one number, or one for each channel. It is empty if there is no padding.
  std::span<const double> fill;
  std::vector<const ValueMap*> values;
  ImageLayout layout = ImageLayout::hwc;  ///< The layout of the result.
  /// The number of frames that lie in each channel's plane. It is 1 unless a clip is CTHW.
  std::int64_t frames_per_plane = 1;

  [[nodiscard]] proto::DType dtype() const { return values.empty() ? base.dtype : values.back()->to; }
  [[nodiscard]] bool filtered() const { return x.filtered() || y.filtered(); }
  /// Returns whether the result's pixels are those of one window of the base.
  [[nodiscard]] bool only_crops() const { return x.is_contiguous() && y.is_contiguous(); }
  /// Returns whether the result has every pixel of the base, each at its own position.
  [[nodiscard]] bool keeps_geometry() const {
    return x.size() == base.width && y.size() == base.height && only_crops();
  }
  /// Returns whether the result's values lie in another order than the base's, which is always HWC.
  [[nodiscard]] bool transposed() const { return layout != ImageLayout::hwc && base.channels > 1; }
  /// Returns the distance between the planes of a transposed result, in values.
  [[nodiscard]] std::int64_t plane_stride() const { return x.size() * y.size() * frames_per_plane; }
  /// Returns the number of values in one frame of the result.
  [[nodiscard]] std::int64_t elements() const { return x.size() * y.size() * base.channels; }
};

}  // namespace stoker::daemon
