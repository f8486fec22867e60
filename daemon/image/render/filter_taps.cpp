#include "daemon/image/render/filter_taps.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/image/kernels/tap_kernels.hpp"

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

  [[nodiscard]] double centre(std::int32_t resized) const { return start_ + (resized + 0.5) * scale_; }

  /// Writes one tap's weights, before they are scaled to add up to one.
  void weigh(const kernels::TapPlacement& at, std::int64_t tap, double* out) const {
    if (antialias_ || filter_ != Filter::bicubic) return kernels::weigh_tap(at, tap, filter_, shrink_, out);
    for (std::size_t i = 0; i < at.centres.size(); ++i) {
      const double source = at.starts[i] + static_cast<double>(tap);
      const double distance = source - at.centres[i] + 0.5;
      // torch repeats the pixels at the edges, so those also get the weights that lie beyond them.
      const auto beyond = [&](double step) {
        return sharp_cubic(distance + step) + sharp_cubic(distance + 2 * step);
      };
      const double weight = sharp_cubic(distance) + (source == 0 ? beyond(-1) : 0) +
                            (source + 1 == static_cast<double>(length_) ? beyond(1) : 0);
      out[i] = source >= at.firsts[i] && source < at.ends[i] ? weight : 0;
    }
  }

 private:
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
  const std::size_t size = axis.size();
  scratch_.assign(4 * size, 0);
  double* const centres = scratch_.data();
  double* const starts = centres + size;
  double* const firsts = starts + size;
  double* const ends = firsts + size;
  count_ = 1;
  for (std::size_t i = 0; i < size; ++i) {
    const std::int32_t entry = axis.map()[i];
    if (entry == AxisSampling::kFill) continue;
    const Interval own = filter.sources_of(entry);
    count_ = std::max(count_, own.count);
    centres[i] = filter.centre(entry);
    firsts[i] = static_cast<double>(own.first);
    ends[i] = static_cast<double>(own.first + own.count);
  }
  // Near the end, the taps start early, so that none lies outside the footprint.
  const auto lowest = static_cast<double>(all.first - axis.offset());
  const double highest = lowest + static_cast<double>(all.count - count_);
  starts_.resize(size);
  for (std::size_t i = 0; i < size; ++i) {
    starts[i] = std::clamp(firsts[i], lowest, highest);
    starts_[i] = static_cast<std::int32_t>(starts[i] - lowest);
  }

  weights_.resize(2 * pairs() * size);
  for (std::int64_t tap = 0; tap < 2 * pairs(); ++tap)
    filter.weigh({{centres, size}, starts, firsts, ends}, tap, &weights_[tap * size]);
  // Rounding may leave the only pixel under a box just outside it.
  for (std::size_t i = 0; i < size && axis.filter() == Filter::box; ++i) {
    if (ends[i] == firsts[i] + 1) weights_[static_cast<std::size_t>(firsts[i] - starts[i]) * size + i] = 1;
  }
  kernels::scale_to_one(weights_, {centres, size});
}

void FilterTaps::round() {
  rounded_.resize(pairs() * starts_.size());
  kernels::round_pairs(weights_, bits_, {scratch_.data(), starts_.size()}, rounded_.data());
}

}  // namespace stoker::daemon
