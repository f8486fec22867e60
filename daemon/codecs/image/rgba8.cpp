#include "daemon/codecs/image/rgba8.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/codecs/image/rgba8.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::HWY_NAMESPACE {
namespace {

void pack_channels(const std::uint8_t* rgba8, std::int64_t width, std::int64_t first, std::int64_t count,
                   std::uint8_t* out) {
  std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr hn::Full128<std::uint8_t> kBlock;
  std::array<std::uint8_t, 16> order{};
  for (std::int64_t pixel = 0; pixel < 4; ++pixel) {
    for (std::int64_t c = 0; c < count; ++c) order[pixel * count + c] = pixel * kRgba8Bytes + first + c;
  }
  const auto indices = hn::LoadU(kBlock, order.data());
  // Each store writes a little too far, into bytes that later stores overwrite.
  for (; (width - x) * count >= std::ssize(order); x += 4) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(kBlock, rgba8 + x * kRgba8Bytes), indices), kBlock,
               out + x * count);
  }
#endif
  for (; x < width; ++x) {
    for (std::int64_t c = 0; c < count; ++c) out[x * count + c] = rgba8[x * kRgba8Bytes + first + c];
  }
}

}  // namespace
}  // namespace stoker::daemon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon {

HWY_EXPORT(pack_channels);

namespace {

template <std::int64_t kChannels>
void widen_channels(const std::uint8_t* in, std::int64_t pixel_bytes, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t x = 0; x < width; ++x) {
    std::uint32_t pixel = 0;
    for (std::int64_t c = 0; c < kChannels; ++c) pixel |= std::uint32_t{in[x * pixel_bytes + c]} << (8 * c);
    std::memcpy(out + x * kRgba8Bytes, &pixel, kRgba8Bytes);
  }
}

}  // namespace

void widen_to_rgba8(const std::uint8_t* in, std::int64_t pixel_bytes, std::int64_t channels,
                    std::int64_t width, std::uint8_t* out) {
  constexpr std::array kWiden{widen_channels<1>, widen_channels<2>, widen_channels<3>, widen_channels<4>};
  kWiden[channels - 1](in, pixel_bytes, width, out);
}

void premultiply(std::uint8_t* rgba8, std::int64_t width, std::int64_t alpha) {
  for (; width > 0; --width, rgba8 += kRgba8Bytes) {
    for (std::int64_t c = 0; c < alpha; ++c) rgba8[c] = multiply_levels(rgba8[c], rgba8[alpha]);
  }
}

void unpremultiply(std::uint8_t* rgba8, std::int64_t width, std::int64_t alpha) {
  for (; width > 0; --width, rgba8 += kRgba8Bytes) {
    if (rgba8[alpha] == 0 || rgba8[alpha] == 255) continue;
    for (std::int64_t c = 0; c < alpha; ++c) rgba8[c] = std::min(255 * rgba8[c] / rgba8[alpha], 255);
  }
}

void pack_rgba8(const std::uint8_t* rgba8, std::int64_t width, std::int64_t first, std::int64_t count,
                std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(pack_channels)(rgba8, width, first, count, out);
}

}  // namespace stoker::daemon
#endif
