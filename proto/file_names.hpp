#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace stoker::proto {

/// Returns the kind of source that reads a file of this name, such as "webdataset" for "train.tar.gz".
/// Returns nothing for a name that does not show its format.
std::optional<std::string_view> source_for_name(const std::filesystem::path& file);

}  // namespace stoker::proto
