#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/image/kernels/affine_kernels.hpp"
#include "daemon/image/render/axis_sampling.hpp"

namespace stoker::daemon {

struct Size {
  std::int64_t height = 0;
  std::int64_t width = 0;

  bool operator==(const Size&) const = default;
};

/// A point in an image, in pixels from its top left corner. The first pixel's centre is (0.5, 0.5).
struct Point {
  double x = 0;
  double y = 0;
};

/// A rectangle whose sides are parallel to the axes.
struct Box {
  Point top_left;
  Point bottom_right;
};

/// Maps (x, y) to (xx * x + xy * y + dx, yx * x + yy * y + dy).
struct AffineMap {
  double xx = 1;
  double xy = 0;
  double dx = 0;
  double yx = 0;
  double yy = 1;
  double dy = 0;

  Point operator()(Point p) const { return {xx * p.x + xy * p.y + dx, yx * p.x + yy * p.y + dy}; }

  /// Returns the smallest box that holds the four mapped corners. It is not clipped to the image.
  Box operator()(const Box& box) const {
    const Point a = (*this)(box.top_left);
    const Point b = (*this)(Point{box.bottom_right.x, box.top_left.y});
    const Point c = (*this)(Point{box.top_left.x, box.bottom_right.y});
    const Point d = (*this)(box.bottom_right);
    const auto [left, right] = std::minmax({a.x, b.x, c.x, d.x});
    const auto [top, bottom] = std::minmax({a.y, b.y, c.y, d.y});
    return {{left, top}, {right, bottom}};
  }

  /// Returns whether it is a reflection, which swaps left and right.
  [[nodiscard]] bool mirrors() const { return xx * yy < xy * yx; }

  /// Returns the map that applies this one, and then `next`.
  [[nodiscard]] AffineMap then(const AffineMap& next) const {
    const Point origin = next(Point{dx, dy});
    return {next.xx * xx + next.xy * yx, next.xx * xy + next.xy * yy, origin.x,
            next.yx * xx + next.yy * yx, next.yx * xy + next.yy * yy, origin.y};
  }
};

/// One crop, flip, padding, resize or warp.
struct GeometryStep {
  Size from;
  Size to;
  AffineMap map;  ///< Takes a point of the image before the step to the same point after it.
  /// What the result holds where the image before the step does not reach.
  PaddingMode outside = PaddingMode::constant;
  /// For a warp, the matrix by which it looked up its pixels. Inverting `map` would round it.
  std::optional<kernels::AffineMatrix> warp{};

  [[nodiscard]] bool flips_across() const { return !warp && map.xx < 0; }
  [[nodiscard]] bool flips_down() const { return !warp && map.yy < 0; }
};

/// The geometry steps that a field went through, so that masks, boxes and keypoints can follow it.
struct GeometryLog {
  /// The size after the last step, as far as it is known at open. It is unset if no op sets a size.
  std::optional<Size> size;
  bool ragged = false;  ///< Whether the field's batches are lists.
  /// The steps of the current sample. The code that runs the chains clears them before each sample.
  std::vector<GeometryStep> steps;
  /// The size of the current sample's result, if that is an image.
  std::optional<Size> result;
  /// For a field of boxes, whether each of the current sample's was kept.
  std::vector<bool> kept;

  /// Returns the size of the current sample's image before its first step, if it is known.
  [[nodiscard]] std::optional<Size> first_size() const { return steps.empty() ? result : steps.front().from; }

  /// Returns the map from the field's first image to its result.
  [[nodiscard]] AffineMap transform() const {
    AffineMap all;
    for (const GeometryStep& step : steps) all = all.then(step.map);
    return all;
  }
};

/// The logs of the fields that others follow, by the field's name.
using GeometryLogs = std::map<std::string, GeometryLog>;

}  // namespace stoker::daemon
