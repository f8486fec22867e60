#include "daemon/image/render/filter_taps.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::daemon {
namespace {

/// An axis's filter, laid over its interval. Positions are counted from the interval's start.
class ScaledFilter {
 public:
  explicit ScaledFilter(const AxisSampling& axis)
      : filter_(axis.filter()),
        length_(axis.length()),
        start_(axis.start()),
        scale_(axis.span() / static_cast<double>(axis.resized())),
        shrink_(1 / widening()),
        support_(widening() * support_of(filter_)) {}

  /// Returns how much wider the filter gets when it shrinks an image, which prevents aliasing.
  [[nodiscard]] double widening() const { return std::max(scale_, 1.0); }

  /// Returns the source pixels that contribute to one position of the resized interval.
  [[nodiscard]] Interval sources_of(std::int32_t resized) const {
    if (filter_ == Filter::nearest) return {resized, 1};
    // A source pixel counts if its own centre, half a pixel on, lies under the filter.
    const double middle = centre(resized) + 0.5;
    const auto first = std::max<std::int64_t>(static_cast<std::int64_t>(middle - support_), 0);
    const auto end = std::min(static_cast<std::int64_t>(middle + support_), length_);
    return {first, end - first};
  }

  /// Returns one source pixel's weight, before the weights are scaled to add up to one.
  [[nodiscard]] double weight(std::int32_t resized, std::int64_t source) const {
    return weight_of(filter_, (static_cast<double>(source) - centre(resized) + 0.5) * shrink_);
  }

 private:
  [[nodiscard]] double centre(std::int32_t resized) const { return start_ + (resized + 0.5) * scale_; }

  Filter filter_;
  std::int64_t length_;
  double start_;
  double scale_;
  double shrink_;
  double support_;
};

}  // namespace

Interval footprint(const AxisSampling& axis) {
  // As an unsigned number, kFill is larger than any position.
  auto lowest = static_cast<std::uint32_t>(AxisSampling::kFill);
  std::int32_t highest = AxisSampling::kFill;
  for (const std::int32_t entry : axis.map()) {
    lowest = std::min(lowest, static_cast<std::uint32_t>(entry));
    highest = std::max(highest, entry);
  }
  if (highest == AxisSampling::kFill) return {axis.offset(), 1};
  const ScaledFilter filter(axis);
  const Interval low = filter.sources_of(static_cast<std::int32_t>(lowest));
  const Interval high = filter.sources_of(highest);
  return {axis.offset() + low.first, high.first + high.count - low.first};
}

void FilterTaps::compute(const AxisSampling& axis) {
  const ScaledFilter filter(axis);
  const Interval all = footprint(axis);
  // Weights shrink as the filter widens, so more bits fit an int16. Past 22, a sum overflows an int32.
  bits_ = std::min(14 + std::ilogb(filter.widening()), 22);
  count_ = 1;
  for (const std::int32_t entry : axis.map()) {
    if (entry != AxisSampling::kFill) count_ = std::max(count_, filter.sources_of(entry).count);
  }

  starts_.assign(axis.size(), 0);
  weights_.assign(axis.size() * count_, 0);
  for (std::int64_t position = 0; position < axis.size(); ++position) {
    const std::int32_t entry = axis.map()[position];
    if (entry == AxisSampling::kFill) continue;
    const Interval own = filter.sources_of(entry);
    const std::int64_t first = axis.offset() + own.first - all.first;
    const std::int64_t start = std::min(first, all.count - count_);
    starts_[position] = static_cast<std::int32_t>(start);

    double* out = &weights_[position * count_ + first - start];
    double sum = 0;
    for (std::int64_t i = 0; i < own.count; ++i) sum += out[i] = filter.weight(entry, own.first + i);
    const double scale = 1 / sum;
    for (std::int64_t i = 0; i < own.count; ++i) out[i] *= scale;
  }
}

void FilterTaps::round(std::int64_t position, std::int16_t* out) const {
  const double* exact = weights(position);
  const double one = 1 << bits_;
  double sum = 0;
  // Sums are kept above zero, where truncating rounds down.
  std::int32_t rounded = 1 << bits_;
  for (std::int64_t i = 0; i < count_; ++i) {
    sum += exact[i];
    const auto next = static_cast<std::int32_t>(sum * one + (one + 0.5));
    out[i] = static_cast<std::int16_t>(next - rounded);
    rounded = next;
  }
  if (count_ % 2 != 0) out[count_] = 0;
}

}  // namespace stoker::daemon
