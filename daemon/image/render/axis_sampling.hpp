#pragma once

#include <cstdint>
#include <vector>

#include "daemon/image/kernels/filter.hpp"

namespace stoker::daemon {

enum class PaddingMode : std::uint8_t { constant, edge, reflect, symmetric };

/// How one axis of a result is sampled from its base image. First an interval of the base is resized with a
/// filter. Then an index map gives, for each position of the result, a position in the resized interval or
/// kFill. Crops, flips, padding and nearest-neighbour resizes only edit the index map.
class AxisSampling {
 public:
  /// The entry of the index map for a position that holds constant padding.
  static constexpr std::int32_t kFill = -1;

  /// Makes the result equal to a base of this length.
  void reset(std::int64_t length);

  void crop(std::int64_t first, std::int64_t count);
  void flip();
  void pad(std::int64_t before, std::int64_t after, PaddingMode mode);
  /// Any filter but nearest requires is_contiguous(). Without `antialias`, the filter does not widen when it
  /// shrinks the interval, and weighs as torch's `interpolate` does.
  void resize(std::int64_t size, Filter filter, bool antialias = true);

  /// Replaces the base with one that is `factor` times smaller, and whose first pixel starts at `origin` of
  /// the old one. Call it straight after a resize with a filter.
  void shrink_base(std::int64_t factor, std::int64_t origin);

  [[nodiscard]] std::int64_t size() const { return std::ssize(map_); }
  [[nodiscard]] bool filtered() const { return filter_ != Filter::nearest; }
  /// Returns whether the result consists of consecutive, unfiltered positions of the base.
  [[nodiscard]] bool is_contiguous() const;

  /// These two give the interval, in whole pixels of the base.
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  [[nodiscard]] std::int64_t length() const { return length_; }
  /// These two give the part of the interval that is resized. That is all of it, unless the base was shrunk.
  [[nodiscard]] double start() const { return start_; }
  [[nodiscard]] double span() const { return span_; }
  /// Returns the interval's length after the filter. Nearest leaves it unchanged.
  [[nodiscard]] std::int64_t resized() const { return resized_; }
  [[nodiscard]] Filter filter() const { return filter_; }
  [[nodiscard]] bool antialias() const { return antialias_; }
  [[nodiscard]] const std::vector<std::int32_t>& map() const { return map_; }

 private:
  void set_identity_map(std::int64_t size);

  std::int64_t offset_ = 0;
  std::int64_t length_ = 0;
  double start_ = 0;
  double span_ = 0;
  std::int64_t resized_ = 0;
  Filter filter_ = Filter::nearest;
  bool antialias_ = true;
  std::vector<std::int32_t> map_;
  std::vector<std::int32_t> spare_;
};

}  // namespace stoker::daemon
