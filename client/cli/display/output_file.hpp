#pragma once

#include <filesystem>
#include <string_view>

namespace stoker::cli {

/// Throws Error, naming the file, if write_atomically is sure to fail. It changes nothing.
void check_writable(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure or a signal leaves it as it was. A link is followed, and
/// a pipe or a device is written in place. Throws Error.
void write_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace stoker::cli
