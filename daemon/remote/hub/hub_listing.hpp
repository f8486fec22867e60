#pragma once

#include <string>
#include <vector>

#include "daemon/remote/hub/hub_address.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// As with local files, a wildcard matches neither a slash nor a leading dot. As in the Hub's own client,
/// `**` stands for any number of folders.
bool matches_hub_glob(std::string_view glob, std::string_view path);

/// Returns the paths of the files on a page of the listing `shown`, without its folders. Throws RemoteError.
std::vector<std::string> files_on_hub_page(const std::string& body, const std::string& shown);

/// Returns the sorted addresses of the files whose paths match a glob. A path that exists is never taken for
/// a glob. Throws RemoteError.
std::vector<std::string> list_hub_matches(const HubLocation& glob, Reporter& reporter);

}  // namespace stoker::daemon
