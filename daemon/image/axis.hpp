#pragma once

#include <cstdint>
#include <vector>

namespace stoker::daemon {

enum class Filter : std::uint8_t { nearest, bilinear, bicubic };
enum class PaddingMode : std::uint8_t { constant, edge, reflect, symmetric };

/// How one axis of the result is sampled from the base. A stretch of the base is resized with a filter,
/// and each position of the result names a position of the resized stretch, or the constant fill.
class Axis {
 public:
  static constexpr std::int32_t kFill = -1;

  /// All of a base of this length, as it is.
  void reset(std::int64_t length);

  void crop(std::int64_t first, std::int64_t count);
  void flip();
  void pad(std::int64_t before, std::int64_t after, PaddingMode mode);
  /// A filter other than nearest needs an axis that is a run.
  void resize(std::int64_t size, Filter filter);

  /// For an axis that has just been resized with a filter: makes its base one that is `factor` times
  /// smaller, and whose first pixel starts at `origin` of the old one.
  void shrink_base(std::int64_t factor, std::int64_t origin);

  [[nodiscard]] std::int64_t size() const { return std::ssize(map_); }
  [[nodiscard]] bool filtered() const { return filter_ != Filter::nearest; }
  /// Whether the result is neighbouring positions of the base, in their order.
  [[nodiscard]] bool is_run() const;

  /// Where the stretch starts in the base.
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  [[nodiscard]] std::int64_t length() const { return length_; }
  /// The part of the stretch that is resized. It is all of it, unless the base was shrunk.
  [[nodiscard]] double start() const { return start_; }
  [[nodiscard]] double span() const { return span_; }
  /// The stretch's length after the filter. With nearest, that is its length.
  [[nodiscard]] std::int64_t resized() const { return resized_; }
  [[nodiscard]] Filter filter() const { return filter_; }
  [[nodiscard]] const std::vector<std::int32_t>& map() const { return map_; }

 private:
  void count_up(std::int64_t size);

  std::int64_t offset_ = 0;
  std::int64_t length_ = 0;
  double start_ = 0;
  double span_ = 0;
  std::int64_t resized_ = 0;
  Filter filter_ = Filter::nearest;
  std::vector<std::int32_t> map_;
  std::vector<std::int32_t> spare_;
};

}  // namespace stoker::daemon
