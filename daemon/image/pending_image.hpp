#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "daemon/codecs/image/codec.hpp"
#include "daemon/image/axis.hpp"
#include "daemon/image/value_map.hpp"

namespace stoker::daemon {

/// A result that is described but not yet computed. In this order: the base is sampled along two axes,
/// the fill is put in, the values are mapped, and the channels are laid out.
struct PendingImage {
  ImageInfo base;
  bool alpha = false;  ///< The last channel is opacity, by which a filter weighs the others.
  Axis x;
  Axis y;
  std::span<const double> fill;  ///< One value, or one for each channel. Empty if no axis was padded with it.
  std::vector<const ValueMap*> values;
  bool planar = false;  ///< CHW, not HWC.

  [[nodiscard]] proto::DType dtype() const { return values.empty() ? base.dtype : values.back()->to; }
  [[nodiscard]] bool filtered() const { return x.filtered() || y.filtered(); }
  /// Whether the result has each pixel of the base, in its place.
  [[nodiscard]] bool whole() const {
    return x.size() == base.width && y.size() == base.height && x.is_run() && y.is_run();
  }
  /// Whether the result's channels lie in another order than the base's.
  [[nodiscard]] bool transposed() const { return planar && base.channels > 1; }
  [[nodiscard]] std::int64_t elements() const { return x.size() * y.size() * base.channels; }
};

}  // namespace stoker::daemon
