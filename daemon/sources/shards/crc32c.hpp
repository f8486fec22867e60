#pragma once

#include <cstdint>
#include <string_view>

namespace stoker::daemon {

/// By the CPU's instruction, where it has one.
std::uint32_t crc32c(std::string_view bytes);
/// The same, by a table.
std::uint32_t portable_crc32c(std::string_view bytes);

}  // namespace stoker::daemon
