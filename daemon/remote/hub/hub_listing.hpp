#pragma once

#include <string>
#include <vector>

#include "daemon/remote/hub/hub_address.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Returns the sorted addresses of the files whose paths match a glob. As with local files, a wildcard
/// matches neither a slash nor a leading dot, and a path that exists is never taken for a glob. As in the
/// Hub's own client, `**` stands for any number of folders. Throws RemoteError.
std::vector<std::string> list_hub_matches(const HubLocation& glob, Reporter& reporter);

}  // namespace stoker::daemon
