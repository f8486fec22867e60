#pragma once

#include <string>

namespace stoker::daemon {

/// Returns iconv's name for the encoding that a source's `encoding` option names. The option may also be
/// spelled as in Python, such as "latin-1" or "euc_jp". Throws BadSpec if the encoding is unknown.
std::string resolve_encoding_option(const std::string& option);

}  // namespace stoker::daemon
