#pragma once

#include <string>
#include <string_view>

// What any process may say of an address, which can hold credentials.

namespace stoker::proto {

/// Whether a path starts with `SCHEME://`, or with what pathlib leaves of that, such as `s3:/`.
bool is_address(std::string_view path);

/// An address without its user, password and query. Any other path is left as it is.
std::string without_secrets(std::string_view path);

/// The same for each address in JSON text, which may be cut or malformed.
std::string json_without_secrets(std::string_view json);

}  // namespace stoker::proto
