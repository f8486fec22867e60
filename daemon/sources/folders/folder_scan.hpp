#pragma once

#include <string>

#include "daemon/cache/cache.hpp"

namespace stoker::daemon {

/// Lists the images under `root` in torchvision's order, and writes their FolderIndex. Throws BadSpec where a
/// folder cannot be listed.
void scan_folder(const std::string& root, const Append& append, Reporter& reporter);

}  // namespace stoker::daemon
