#pragma once

#include <cstdint>

namespace stoker::daemon {

/// Copies `count` channels of each rgba8 pixel, starting at channel `first`. It writes nothing past the last
/// pixel.
void pack_rgba8(const std::uint8_t* rgba8, std::int64_t width, std::int64_t first, std::int64_t count,
                std::uint8_t* out);

/// Copies the first `channels` bytes of each pixel into an rgba8 pixel, whose other bytes become zero.
void widen_to_rgba8(const std::uint8_t* in, std::int64_t pixel_bytes, std::int64_t channels,
                    std::int64_t width, std::uint8_t* out);

/// Weighs the channels before channel `alpha` by it, so that transparent pixels do not tint a blend.
void premultiply(std::uint8_t* rgba8, std::int64_t width, std::int64_t alpha);
void unpremultiply(std::uint8_t* rgba8, std::int64_t width, std::int64_t alpha);

}  // namespace stoker::daemon
