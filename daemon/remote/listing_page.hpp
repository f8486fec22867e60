#pragma once

#include "daemon/remote/http/http_client.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Fetches one page of a listing, and reports the `files_so_far` as progress while it waits. Throws
/// RemoteError.
Outcome fetch_listing_page(HttpClient& client, const Target& page, std::size_t files_so_far,
                           Reporter& reporter);

}  // namespace stoker::daemon
