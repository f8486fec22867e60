#pragma once

#include <cstdint>
#include <string_view>

namespace stoker::proto {

inline constexpr std::string_view kVersion = STOKER_VERSION;

/// The version of the messages and of the ring's layout. Raise it with any change to either.
inline constexpr std::uint32_t kProtocolVersion = 10;

/// The version of the format of spec files. A file without a "version" has version 1.
inline constexpr std::int64_t kSpecVersion = 1;

}  // namespace stoker::proto
