#pragma once

#include <cstdint>
#include <string_view>

namespace stoker::daemon {

/// Computes CRC-32C, with the CPU's instruction if it has one.
std::uint32_t crc32c(std::string_view bytes);
/// Computes CRC-32C with a table.
std::uint32_t portable_crc32c(std::string_view bytes);

}  // namespace stoker::daemon
