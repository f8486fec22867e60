#pragma once

#include <cstdint>

namespace stoker::daemon {

/// Copies `count` channels of each rgba8 pixel, starting at channel `first`. It writes nothing past the last
/// pixel.
void pack_rgba8(const std::uint8_t* rgba8, std::int64_t width, std::int64_t first, std::int64_t count,
                std::uint8_t* out);

}  // namespace stoker::daemon
