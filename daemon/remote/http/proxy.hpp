#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// libcurl chooses a proxy from the environment by itself. These functions only name it in messages.

namespace stoker::daemon {

/// Returns text such as "the proxy gate:3128 in https_proxy", without the proxy's user and password. The
/// result is empty if no variable gives a proxy for the URL's scheme. It takes no account of no_proxy.
std::string name_of_proxy(std::string_view url);

/// Says that the proxy has refused a request for the URL with this status, and what to do.
std::string describe_proxy_refusal(std::uint64_t status, std::string_view url);

}  // namespace stoker::daemon
