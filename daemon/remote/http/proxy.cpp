#include "daemon/remote/http/proxy.hpp"

#include <vector>

#include "daemon/remote/settings.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

std::string name_of_proxy(std::string_view url) {
  // libcurl ignores HTTP_PROXY in upper case.
  const auto variables = url.starts_with("https:")
                             ? std::vector{"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}
                             : std::vector{"http_proxy", "all_proxy", "ALL_PROXY"};
  for (const char* variable : variables) {
    std::string proxy = setting_variable(variable);
    if (proxy.empty()) continue;
    if (const std::size_t at = proxy.rfind('@'); at != std::string::npos) proxy.erase(0, at + 1);
    return proto::concat("the proxy ", proto::one_line(proxy), " in ", variable);
  }
  return "";
}

std::string describe_proxy_refusal(std::uint64_t status, std::string_view url) {
  return proto::concat(first_given({name_of_proxy(url), "a proxy"}), " answers ", status, ": ",
                       status == 407 ? "check the proxy's user and password"
                                     : "check that it may reach the server, or add the server to no_proxy");
}

}  // namespace stoker::daemon
