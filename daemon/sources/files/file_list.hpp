#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/reporter.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// Returns the files that an option names. It may be a path, a glob, a pattern with braces
/// (`train-{000..127}.tar`, `{a,b}`), or a list of those. A glob's matches are sorted, and a file that exists
/// is never taken for a pattern. Throws BadSpec if there are no files, or a glob matches nothing.
std::vector<std::string> list_files(const proto::Arguments& arguments, std::string_view option);

/// Returns the patterns that the braces in `pattern` stand for. Their globs are left as they are.
std::vector<std::string> expand_braces(const std::string& pattern);

/// Returns whether the path has a wildcard, and is not the name of a file that exists.
bool is_glob(const std::string& path);

/// Returns the sorted paths that a glob matches, if there are any.
std::vector<std::string> glob_matches(const std::string& pattern);

/// Works like list_files(), but also accepts addresses. Braces work in every address, and globs only on S3
/// and the Hugging Face Hub.
std::vector<std::string> list_shards(const proto::Arguments& arguments, std::string_view option,
                                     Reporter& reporter);

/// Returns the name of a set of files in the cache directory, such as "/data/train-000.tar and 127 more, to
/// train-127.tar".
std::string origin_of(const std::vector<std::string>& files);

}  // namespace stoker::daemon
