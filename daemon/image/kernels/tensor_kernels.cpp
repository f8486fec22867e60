#include "daemon/image/kernels/tensor_kernels.hpp"

#include <algorithm>
#include <vector>

#include "daemon/image/value_map.hpp"

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/tensor_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

/// Copies bytes to memory that will not be read soon. Only whole cache lines gain by bypassing the cache.
void stream_bytes(const std::byte* from, std::int64_t count, std::byte* to) {
  constexpr std::int64_t kLine = 64;
  std::int64_t done =
      std::min(count, static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % kLine));
  std::copy_n(from, done, to);
  for (const std::int64_t end = done + (count - done) / kLine * kLine; done < end; done += kVectorBytes) {
    hn::Stream(load_words(kI32, reinterpret_cast<const std::uint8_t*>(from + done)), kI32,
               reinterpret_cast<std::int32_t*>(to + done));
  }
  std::copy_n(from + done, count - done, to + done);
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(stream_bytes);

namespace {

/// Looks up a row. Its pixels' values are `kStep` values apart in `out`, and its bands `band_bytes` apart.
template <std::int64_t kBytes, std::int64_t kBands, std::int64_t kStep>
void look_up_row(const std::uint8_t* in, std::int64_t width, const std::byte* table, std::int64_t band_bytes,
                 std::byte* out) {
  constexpr std::int64_t kPixelBytes = kBands == 1 ? 1 : kRgba8Bytes;
#pragma GCC unroll 4
  for (std::int64_t x = 0; x < width; ++x) {
    for (std::int64_t band = 0; band < kBands; ++band) {
      std::memcpy(out + band * band_bytes + x * kStep * kBytes,
                  table + (band * kLevels + in[x * kPixelBytes + band]) * kBytes, kBytes);
    }
  }
}

template <bool kInterleaved, std::int64_t kBytes>
auto row_kernel_for(std::int64_t bands) {
  if (bands == 1) return look_up_row<kBytes, 1, 1>;
  if (bands == 3) return look_up_row<kBytes, 3, (kInterleaved ? 3 : 1)>;
  return look_up_row<kBytes, 4, (kInterleaved ? 4 : 1)>;
}

template <bool kInterleaved>
auto row_kernel_for(std::int64_t bands, std::int64_t value_bytes) {
  if (value_bytes == 1) return row_kernel_for<kInterleaved, 1>(bands);
  if (value_bytes == 2) return row_kernel_for<kInterleaved, 2>(bands);
  return value_bytes == 4 ? row_kernel_for<kInterleaved, 4>(bands) : row_kernel_for<kInterleaved, 8>(bands);
}

}  // namespace

void write_planes(const Bitmap& image, const ValueTable& table, bool bypass_cache, std::byte* out) {
  const auto kernel = row_kernel_for<false>(image.bands, table.value_bytes);
  const std::int64_t row_bytes = image.width * table.value_bytes;
  const std::int64_t plane_bytes = row_bytes * image.height;
  if (!bypass_cache) {
    for (std::int64_t y = 0; y < image.height; ++y)
      kernel(image.row(y), image.width, table.entries.data(), plane_bytes, out + y * row_bytes);
    return;
  }
  constexpr std::int64_t kStripRows = 4;
  const std::int64_t strip_bytes = kStripRows * row_bytes;
  std::vector<std::byte> strips(image.bands * strip_bytes);
  for (std::int64_t top = 0; top < image.height; top += kStripRows) {
    const std::int64_t rows = std::min(kStripRows, image.height - top);
    for (std::int64_t y = 0; y < rows; ++y)
      kernel(image.row(top + y), image.width, table.entries.data(), strip_bytes, &strips[y * row_bytes]);
    for (std::int64_t band = 0; band < image.bands; ++band) {
      std::byte* const to = out + band * plane_bytes + top * row_bytes;
      HWY_DYNAMIC_DISPATCH(stream_bytes)(&strips[band * strip_bytes], rows * row_bytes, to);
    }
  }
  finish_streaming();
}

void write_normalized_planes(const Bitmap& image, const Normalization& by, bool bypass_cache, float* out) {
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t band = 0; band < image.bands; ++band)
      normalize_plane(image.row(y), image.width, band, by, bypass_cache,
                      out + (band * image.height + y) * image.width);
  }
  finish_streaming();
}

void write_interleaved(const Bitmap& image, const ValueTable& table, std::byte* out) {
  const auto kernel = row_kernel_for<true>(image.bands, table.value_bytes);
  for (std::int64_t y = 0; y < image.height; ++y, out += image.width * image.bands * table.value_bytes)
    kernel(image.row(y), image.width, table.entries.data(), table.value_bytes, out);
}

}  // namespace stoker::daemon::kernels
#endif
