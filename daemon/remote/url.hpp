#pragma once

#include <string>
#include <string_view>

// Helpers for the text of URLs.

namespace stoker::daemon {

/// Percent-encodes all characters but letters, digits, `-._~` and those in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");

/// Decodes the percent-escapes. A percent sign that starts no escape is kept.
std::string percent_decoded(std::string_view text);

/// Returns the scheme, host and port of a URL, as in "https://example.org:8443".
std::string site_of(std::string_view url);

/// Returns the URL without the parameters that sign it, which change while the object stays the same.
std::string unsigned_url(std::string_view url);

/// Returns whether the text has only visible ASCII characters, so that it is safe in a header.
bool is_visible_ascii(std::string_view text);

/// Returns whether the path has "." or ".." as a folder. libcurl would resolve those, and so read another
/// file. From version 8 on, that cannot be turned off.
bool has_dot_folder(std::string_view path);

}  // namespace stoker::daemon
