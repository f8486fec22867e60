#pragma once

// Parsing of the XML documents that S3 sends.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::daemon {

/// One page of a bucket's listing.
struct S3ListingPage {
  std::vector<std::string> keys;
  bool truncated = false;  ///< Whether another page follows.
  std::string next_token;  ///< The token that requests the next page. It is empty if the server gave none.
};

/// Parses a reply to ListObjectsV2. Returns nothing if the XML is malformed or is another kind of document.
std::optional<S3ListingPage> parse_s3_listing(std::string_view xml);

/// Returns the code in an error reply, such as "AccessDenied". The result is empty unless the code is one
/// short word, so it is safe to print. The reply may be cut off after the code.
std::string s3_error_code(std::string_view xml);

}  // namespace stoker::daemon
