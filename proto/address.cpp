#include "proto/address.hpp"

#include <algorithm>

namespace stoker::proto {
namespace {

constexpr std::string_view kSchemeLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+";

bool ends_as_a_host_does(std::string_view authority) {
  const std::size_t colon = authority.rfind(':');
  if (colon == std::string_view::npos || authority.ends_with(']')) return true;
  return colon + 1 < authority.size() &&
         authority.find_first_not_of("0123456789", colon + 1) == std::string_view::npos;
}

}  // namespace

bool is_address(std::string_view path) {
  const std::string_view scheme = path.substr(0, path.find_first_not_of(kSchemeLetters));
  const bool known = scheme == "http" || scheme == "https" || scheme == "s3" || scheme == "hf";
  return !scheme.empty() && path.substr(scheme.size()).starts_with(known ? ":/" : "://");
}

std::string without_secrets(std::string_view path) {
  if (!is_address(path)) return std::string(path);
  const std::string_view scheme = path.substr(0, path.find_first_not_of('/', path.find(':') + 1));
  std::string_view rest = path.substr(scheme.size());
  const auto authority = [&] { return rest.substr(0, rest.find_first_of("/?#")); };
  rest.remove_prefix(authority().rfind('@') + 1);
  // A password that should have been percent-encoded goes on past the authority.
  if (!ends_as_a_host_does(authority())) rest.remove_prefix(rest.rfind('@') + 1);
  // On S3 and the Hub a question mark is a wildcard, and a number sign is part of a name.
  const bool has_globs = scheme.starts_with("s3:") || scheme.starts_with("hf:");
  const std::size_t query = has_globs ? rest.find('?') : rest.find_first_of("?#");
  if (!has_globs || rest.find('=', query) != std::string_view::npos) rest = rest.substr(0, query);
  return std::string(scheme).append(rest);
}

std::string json_without_secrets(std::string_view json) {
  std::string result;
  for (std::size_t start = 0, end = 0; start <= json.size(); start = end + 1) {
    for (end = start; end < json.size() && json[end] != '"';) end += json[end] == '\\' ? 2 : 1;
    end = std::min(end, json.size());
    result.append(without_secrets(json.substr(start, end - start))).append(json.substr(end, 1));
  }
  return result;
}

}  // namespace stoker::proto
