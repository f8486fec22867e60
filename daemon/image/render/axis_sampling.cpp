#include "daemon/image/render/axis_sampling.hpp"

#include <algorithm>
#include <numeric>

#include "common/errors.hpp"

namespace stoker::daemon {
namespace {

/// Returns the position in [0, size) that a position outside it repeats, as in numpy.pad.
std::int64_t padded_from(std::int64_t position, std::int64_t size, PaddingMode mode) {
  if (mode == PaddingMode::edge || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const bool repeats_edge = mode == PaddingMode::symmetric;
  const std::int64_t period = repeats_edge ? 2 * size : 2 * size - 2;
  const std::int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (repeats_edge ? 1 : 0);
}

}  // namespace

void AxisSampling::reset(std::int64_t length) {
  offset_ = 0;
  length_ = length;
  start_ = 0;
  span_ = static_cast<double>(length);
  filter_ = Filter::nearest;
  antialias_ = true;
  set_identity_map(length);
}

void AxisSampling::crop(std::int64_t first, std::int64_t count) {
  STOKER_CHECK(first >= 0 && count > 0 && first + count <= size());
  map_.resize(first + count);
  map_.erase(map_.begin(), map_.begin() + first);
}

void AxisSampling::flip() { std::ranges::reverse(map_); }

void AxisSampling::pad(std::int64_t before, std::int64_t after, PaddingMode mode) {
  const std::int64_t inner = size();
  map_.insert(map_.begin(), before, kFill);
  map_.insert(map_.end(), after, kFill);
  if (mode == PaddingMode::constant) return;
  std::int32_t* origin = map_.data() + before;
  for (std::int64_t i = -before; i < 0; ++i) origin[i] = origin[padded_from(i, inner, mode)];
  for (std::int64_t i = inner; i < inner + after; ++i) origin[i] = origin[padded_from(i, inner, mode)];
}

void AxisSampling::resize(std::int64_t new_size, Filter filter, bool antialias) {
  if (new_size == size()) return;
  if (filter != Filter::nearest) {
    STOKER_CHECK(is_contiguous());
    offset_ += map_.front();
    length_ = size();
    span_ = static_cast<double>(length_);
    filter_ = filter;
    antialias_ = antialias;
    set_identity_map(new_size);
    return;
  }
  // Pillow adds up the step, and the rounding of that sum decides ties.
  const double step = static_cast<double>(size()) / static_cast<double>(new_size);
  double position = step / 2;
  spare_.resize(new_size);
  for (std::int32_t& entry : spare_) {
    entry = map_[std::min(static_cast<std::int64_t>(position), size() - 1)];
    position += step;
  }
  map_.swap(spare_);
}

void AxisSampling::shrink_base(std::int64_t factor, std::int64_t origin) {
  STOKER_CHECK(filtered() && origin <= 0);
  const std::int64_t first = offset_ - origin;
  start_ = static_cast<double>(first % factor) / static_cast<double>(factor);
  span_ /= static_cast<double>(factor);
  offset_ = first / factor;
  length_ = (first + length_ + factor - 1) / factor - offset_;
}

bool AxisSampling::is_contiguous() const {
  if (filtered() || map_.empty() || map_.front() == kFill) return false;
  // The loop has no early exit, so that the compiler can vectorise it.
  std::int32_t mismatches = 0;
  std::int32_t expected = map_.front();
  for (const std::int32_t entry : map_) mismatches |= entry ^ expected++;
  return mismatches == 0;
}

void AxisSampling::set_identity_map(std::int64_t size) {
  resized_ = size;
  map_.resize(size);
  std::iota(map_.begin(), map_.end(), 0);
}

}  // namespace stoker::daemon
