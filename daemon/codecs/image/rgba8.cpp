#include "daemon/codecs/image/rgba8.hpp"

#include <array>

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

void pack_rgba8(const std::uint8_t* rgba8, std::int64_t width, std::int64_t first, std::int64_t count,
                std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(pack_channels)(rgba8, width, first, count, out);
}

}  // namespace stoker::daemon
#endif
