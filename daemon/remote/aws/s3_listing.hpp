#pragma once

#include <string>
#include <vector>

#include "daemon/remote/target.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Returns the sorted addresses of the objects whose keys match a glob. As with files, a wildcard matches
/// neither a slash nor a leading dot, and a key that exists is never taken for a glob. Throws RemoteError.
std::vector<std::string> list_s3_matches(const S3Location& glob, Reporter& reporter);

}  // namespace stoker::daemon
