#pragma once

#include <string>
#include <vector>

#include "daemon/remote/target.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// The addresses of the objects whose keys match a glob, sorted. As among files, a wildcard matches neither
/// a slash nor a leading dot, and a key that exists is never taken for a glob. Throws RemoteError.
std::vector<std::string> list_s3_matches(const S3Place& glob, Reporter& reporter);

}  // namespace stoker::daemon
