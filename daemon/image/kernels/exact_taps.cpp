#include "daemon/image/kernels/exact_taps.hpp"

#include <algorithm>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {
namespace {

/// Where an axis's filter lies for each position of the result. Each step rounds as it does in Pillow.
struct FilterPlacement {
  explicit FilterPlacement(const AxisResize& resize)
      : axis(resize),
        scale(static_cast<double>(axis.end - axis.start) / static_cast<double>(axis.size)),
        widening(std::max(scale, 1.0)),
        support(support_of(axis.filter) * widening) {}

  [[nodiscard]] double centre(std::int64_t position) const {
    return axis.start + (static_cast<double>(position) + 0.5) * scale;
  }

  [[nodiscard]] Interval sources_of(std::int64_t position) const {
    const auto edge = [&](double at) {
      // Pillow adds a half and truncates, which differs from std::lround just below a half.
      const double shifted = at + 0.5;
      return std::clamp<std::int64_t>(static_cast<std::int64_t>(shifted), 0, axis.length);
    };
    const std::int64_t first = edge(centre(position) - support);
    return {first, edge(centre(position) + support) - first};
  }

  AxisResize axis;
  double scale;
  double widening;
  double support;
};

std::int32_t join_halves(std::int32_t first, std::int32_t second) {
  const std::uint32_t upper = static_cast<std::uint32_t>(second) << 16U;
  return static_cast<std::int32_t>(upper | static_cast<std::uint16_t>(first));
}

}  // namespace

Interval AxisResize::sources_of(Interval positions) const {
  if (is_identity()) return positions;
  const FilterPlacement placement(*this);
  // A box filter may cover no pixel at all, and the kernels still need one to read.
  const std::int64_t first = std::min(placement.sources_of(positions.first).first, length - 1);
  const Interval last = placement.sources_of(positions.first + positions.count - 1);
  return {first, std::max<std::int64_t>(last.first + last.count - first, 1)};
}

ExactTaps::ExactTaps(const AxisResize& axis, Interval positions) : starts(positions.count) {
  const FilterPlacement placement(axis);
  const Interval all = axis.sources_of(positions);
  for (std::int64_t i = 0; i < positions.count; ++i)
    count = std::max(count, placement.sources_of(positions.first + i).count);
  pairs = divide_up(count, 2);
  weights.resize(starts.size() * pairs);

  const double shrink = 1 / placement.widening;
  std::vector<double> exact(2 * pairs);
  for (std::int64_t i = 0; i < std::ssize(starts); ++i) {
    const std::int64_t position = positions.first + i;
    const Interval own = placement.sources_of(position);
    const double centre = placement.centre(position);
    // Near the end, the taps start early and with zeros, so that none lies outside the source.
    const std::int64_t start = std::min(own.first, all.first + all.count - count);
    starts[i] = static_cast<std::int32_t>(start - all.first);
    double sum = 0;
    for (std::int64_t tap = 0, source = start; tap < 2 * pairs; ++tap, ++source) {
      const bool covered = source >= own.first && source < own.first + own.count;
      exact[tap] =
          covered ? weight_of(axis.filter, (static_cast<double>(source) - centre + 0.5) * shrink) : 0;
      sum += exact[tap];
    }
    const auto rounded = [&](std::int64_t tap) {
      const double share = exact[tap] / (sum == 0 ? 1 : sum);
      return static_cast<std::int32_t>(share * (1 << kBits) + std::copysign(0.5, share));
    };
    constexpr std::int32_t kLowMask = (1 << kLowBits) - 1;
    for (std::int64_t pair = 0; pair < pairs; ++pair) {
      const std::int32_t first = rounded(2 * pair);
      const std::int32_t second = rounded(2 * pair + 1);
      weights[i * pairs + pair] = {join_halves(first >> kLowBits, second >> kLowBits),
                                   join_halves(first & kLowMask, second & kLowMask)};
    }
  }
}

std::int32_t ExactTaps::weight(std::int64_t position, std::int64_t tap) const {
  const Pair& pair = pairs_of(position)[tap / 2];
  const auto half = [&](std::int32_t word) { return static_cast<std::int16_t>(word >> (tap % 2 * 16)); };
  return half(pair.high) * (1 << kLowBits) + half(pair.low);
}

}  // namespace stoker::daemon
