#pragma once

#include <cstdint>

namespace stoker::daemon {

/// Copies `count` channels of each quad, from `first` on, and writes nothing more.
void pack_rgba8(const std::uint8_t* quads, std::int64_t width, std::int64_t first, std::int64_t count,
                std::uint8_t* out);

}  // namespace stoker::daemon
