#include "daemon/image/render/filter_taps.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::daemon {
namespace {

/// Returns the weight of the cubic that torch uses when it does not antialias, which is sharper than
/// Pillow's.
double sharp_cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.25 * x - 2.25) * x * x + 1;
  return x < 2 ? -0.75 * (x - 1) * (x - 2) * (x - 2) : 0;
}

/// An axis's filter, laid over its interval. Positions are counted from the interval's start.
class ScaledFilter {
 public:
  explicit ScaledFilter(const AxisSampling& axis)
      : filter_(axis.filter()),
        antialias_(axis.antialias()),
        length_(axis.length()),
        start_(axis.start()),
        scale_(axis.span() / static_cast<double>(axis.resized())),
        shrink_(1 / widening()),
        support_(widening() * support_of(filter_)) {}

  /// Returns how much wider the filter gets when it shrinks an image, which prevents aliasing.
  [[nodiscard]] double widening() const { return antialias_ ? std::max(scale_, 1.0) : 1; }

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
    const double distance = (static_cast<double>(source) - centre(resized) + 0.5) * shrink_;
    if (antialias_ || filter_ != Filter::bicubic) return weight_of(filter_, distance);
    // torch repeats the pixels at the edges, so those also get the weights that lie beyond them.
    const auto beyond = [&](double step) {
      return sharp_cubic(distance + step) + sharp_cubic(distance + 2 * step);
    };
    return sharp_cubic(distance) + (source == 0 ? beyond(-1) : 0) + (source + 1 == length_ ? beyond(1) : 0);
  }

 private:
  [[nodiscard]] double centre(std::int32_t resized) const { return start_ + (resized + 0.5) * scale_; }

  Filter filter_;
  bool antialias_;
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
  // The edge of the image may cut a box down to half, which doubles its weights.
  bits_ = std::min((axis.filter() == Filter::box ? 13 : 14) + std::ilogb(filter.widening()), 22);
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
    // Rounding may leave the only pixel under a box just outside it.
    if (sum == 0) sum = out[0] = 1;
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
