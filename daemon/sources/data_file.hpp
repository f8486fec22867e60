#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "daemon/cache/mapping.hpp"
#include "daemon/cache/stamp.hpp"

namespace stoker::daemon {

/// A file that a spec names.
struct DataFile {
  Mapping mapping;
  Stamp stamp;
};

/// Throws BadSpec, with the path, unless it is a regular file that has something in it.
void check_data_file(const std::string& path, const struct stat& info);

/// Checks it so, and never waits on a FIFO.
DataFile map_data_file(const std::string& path);

/// What a file that begins so is and what to do about it, for the kinds that are commonly mistaken for a
/// dataset: "a zip archive: unpack it first". 512 bytes are enough.
std::optional<std::string_view> describe_mistaken_file(std::string_view start);

}  // namespace stoker::daemon
