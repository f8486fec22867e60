#pragma once

#include <string>
#include <string_view>

// An address is the URL of remote data. It can hold credentials, which must never reach a message or a log.

namespace stoker::proto {

/// Returns whether a path starts with `SCHEME://`. A known scheme with one slash, such as `s3:/`, counts too,
/// because Python's pathlib collapses the two.
bool is_address(std::string_view path);

/// Removes the user, password and query from an address. Any other path is returned unchanged.
std::string without_secrets(std::string_view path);

/// Applies without_secrets() to each string in JSON text, which may be truncated or malformed.
std::string json_without_secrets(std::string_view json);

}  // namespace stoker::proto
