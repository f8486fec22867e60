#include "daemon/remote/url.hpp"

#include <algorithm>
#include <array>

#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

using proto::has_only;
using proto::lowered;
using proto::whole_number;

bool is_signing_parameter(const std::string& name) {
  constexpr auto kNames = std::to_array<std::string_view>({"access_token", "awsaccesskeyid", "expires",
                                                           "googleaccessid", "key-pair-id", "policy", "se",
                                                           "sig", "signature", "ske", "skt", "st", "token"});
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") || std::ranges::count(kNames, name) > 0;
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool escape = text[at] == '%' && at + 2 < text.size();
    const auto byte = escape ? whole_number(text.substr(at + 1, 2), 16) : std::nullopt;
    result += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return result;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  for (const char& each : text) {
    const auto byte = static_cast<unsigned char>(each);
    if (has_only({&each, 1}, "-._~") || kept.find(each) != std::string_view::npos) {
      result += each;
    } else {
      result += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return result;
}

std::string site_of(std::string_view url) {
  return lowered(url.substr(0, url.find_first_of("/?#", url.find("://") + 3)));
}

std::string unsigned_url(std::string_view url) {
  std::string result(url.substr(0, url.find('?')));
  for (std::size_t start = result.size(), end = 0; start < url.size(); start = end) {
    end = std::min(url.find('&', start + 1), url.size());
    const std::string_view parameter = url.substr(start + 1, end - start - 1);
    if (!is_signing_parameter(lowered(parameter.substr(0, parameter.find('=')))))
      result.append("&").append(parameter);
  }
  return result;
}

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char each) { return each > ' ' && each < '\x7f'; });
}

bool has_dot_folder(std::string_view path) {
  return path.find("/./") != std::string_view::npos || path.find("/../") != std::string_view::npos;
}

}  // namespace stoker::daemon
