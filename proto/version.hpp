#pragma once

#include <cstdint>
#include <string_view>

namespace stoker::proto {

inline constexpr std::string_view kVersion = STOKER_VERSION;

/// Covers the messages and the ring's layout. Raise it with any change to either.
inline constexpr std::uint32_t kProtocolVersion = 3;

/// Of spec files. A file without a "version" is of version 1.
inline constexpr std::int64_t kSpecVersion = 1;

}  // namespace stoker::proto
