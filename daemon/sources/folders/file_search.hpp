#pragma once

#include <span>
#include <string>
#include <string_view>

#include "daemon/reporter.hpp"
#include "daemon/sources/folders/path_list.hpp"

namespace stoker::daemon {

/// Returns the files that the entries name, in the entries' order. An entry is a file, a folder with its
/// subfolders, or a pattern with wildcards or braces, in which `**` stands for any number of folders. The
/// files of a folder or a glob are sorted by their paths. If there are `extensions`, only files with one of
/// those count. Throws BadSpec if an entry does not exist, or if there is no file.
PathList search_files(std::span<const std::string> entries, std::span<const std::string_view> extensions,
                      Reporter& reporter);

}  // namespace stoker::daemon
