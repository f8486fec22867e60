#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/reporter.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// The files that an option names: a path, a glob, a pattern with braces (`train-{000..127}.tar`, `{a,b}`),
/// or a list of those. A glob's matches are sorted, and a file that exists is never taken for a pattern.
/// Throws BadSpec if there are none, or a glob matches nothing.
std::vector<std::string> list_files(const proto::Arguments& arguments, std::string_view option);

/// The same, but any may be an address. Braces work in all, and a glob on S3.
std::vector<std::string> list_shards(const proto::Arguments& arguments, std::string_view option,
                                     Reporter& reporter);

/// Names a set of files in the cache directory: "/data/train-000.tar and 127 more, to train-127.tar".
std::string origin_of(const std::vector<std::string>& files);

}  // namespace stoker::daemon
