// The compiler vectorises these plain loops for each target.

#include "daemon/image/kernels/tap_kernels.hpp"

#include <algorithm>

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/tap_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void weigh_with(const TapPlacement& at, double tap, Filter filter, double shrink,
                           double* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < at.centres.size(); ++i) {
    const double source = at.starts[i] + tap;
    const double weight = weight_of(filter, (source - at.centres[i] + 0.5) * shrink);
    const double end = at.ends[i];
    out[i] = source >= at.firsts[i] && source < end ? weight : 0;
  }
}

HWY_FLATTEN void weigh(const TapPlacement& placement, double tap, Filter filter, double shrink, double* out) {
  // A loop vectorises only if its filter is a constant.
  if (filter == Filter::bilinear) return weigh_with(placement, tap, Filter::bilinear, shrink, out);
  if (filter == Filter::bicubic) return weigh_with(placement, tap, Filter::bicubic, shrink, out);
  weigh_with(placement, tap, filter, shrink, out);
}

void scale(std::span<double> weights, std::span<double> sums) {
  const std::size_t count = sums.size();
  std::ranges::fill(sums, 0);
  for (std::size_t first = 0; first < weights.size(); first += count) {
    for (std::size_t i = 0; i < count; ++i) sums[i] += weights[first + i];
  }
  for (double& sum : sums) sum = 1 / (sum == 0 ? 1 : sum);
  for (std::size_t first = 0; first < weights.size(); first += count) {
    for (std::size_t i = 0; i < count; ++i) weights[first + i] *= sums[i];
  }
}

void round(std::span<const double> weights, int bits, std::span<double> sums,
           std::int32_t* HWY_RESTRICT out) {
  const std::size_t count = sums.size();
  const double one = 1 << bits;
  // Sums are kept above zero, where truncating rounds down.
  const auto rounded = [one](double sum)
                           HWY_ATTR { return static_cast<std::int32_t>(sum * one + (one + 0.5)); };
  std::ranges::fill(sums, 0);
  for (std::size_t first = 0; first < weights.size(); first += 2 * count, out += count) {
    for (std::size_t i = 0; i < count; ++i) {
      const double before = sums[i];
      const double middle = before + weights[first + i];
      sums[i] = middle + weights[first + count + i];
      out[i] = ((rounded(middle) - rounded(before)) & 0xffff) | (rounded(sums[i]) - rounded(middle)) << 16;
    }
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(weigh);
HWY_EXPORT(scale);
HWY_EXPORT(round);

void weigh_tap(const TapPlacement& placement, std::int64_t tap, Filter filter, double shrink, double* out) {
  HWY_DYNAMIC_DISPATCH(weigh)(placement, static_cast<double>(tap), filter, shrink, out);
}

void scale_to_one(std::span<double> weights, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(scale)(weights, sums);
}

void round_pairs(std::span<const double> weights, int bits, std::span<double> sums, std::int32_t* out) {
  HWY_DYNAMIC_DISPATCH(round)(weights, bits, sums, out);
}

}  // namespace stoker::daemon::kernels
#endif
