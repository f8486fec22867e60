#include "daemon/remote/aws/signature.hpp"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <array>
#include <map>

#include "daemon/remote/url.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

const std::uint8_t* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::string sha256_of(std::string_view text) {
  sha256_ctx state{};
  sha256_init(&state);
  sha256_update(&state, text.size(), unsigned_bytes(text));
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  sha256_digest(&state, digest.size(), digest.data());
  return {digest.begin(), digest.end()};
}

std::string hmac_of(std::string_view key, std::string_view text) {
  hmac_sha256_ctx state{};
  hmac_sha256_set_key(&state, key.size(), unsigned_bytes(key));
  hmac_sha256_update(&state, text.size(), unsigned_bytes(text));
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  hmac_sha256_digest(&state, digest.size(), digest.data());
  return {digest.begin(), digest.end()};
}

std::string in_hexadecimal(std::string_view bytes) {
  std::string digits(2 * bytes.size(), '\0');
  base16_encode_update(digits.data(), bytes.size(), unsigned_bytes(bytes));
  return digits;
}

/// Returns the host, with its port unless that is the scheme's default.
std::string host_header(const std::string& site) {
  const std::string_view usual_port = site.starts_with("https:") ? ":443" : ":80";
  const std::string host = site.substr(site.find("://") + 3);
  return host.substr(0, host.size() - (host.ends_with(usual_port) ? usual_port.size() : 0));
}

/// Encodes the parameters as the server will, and sorts them.
std::string canonical_query(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (std::size_t start = 0, end = 0; start < query.size(); start = end + 1) {
    end = std::min(query.find('&', start), query.size());
    const std::string_view parameter = query.substr(start, end - start);
    const std::size_t equals = parameter.find('=');
    parameters.emplace_back(percent_encoded(percent_decoded(parameter.substr(0, equals))),
                            equals == std::string_view::npos
                                ? ""
                                : percent_encoded(percent_decoded(parameter.substr(equals + 1))));
  }
  std::ranges::sort(parameters);
  std::string result;
  for (const auto& [name, value] : parameters)
    result.append(result.empty() ? "" : "&").append(name).append("=").append(value);
  return result;
}

std::string compact_time(std::time_t time) {
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", &parts)};
}

}  // namespace

std::vector<std::string> s3_signature_headers(std::string_view url, const AwsSettings& settings,
                                              const AwsKeys& keys, std::time_t now) {
  const std::string time = compact_time(now);
  const std::string date = time.substr(0, time.find('T'));
  const std::string site = site_of(url);
  const std::string empty_body = in_hexadecimal(sha256_of(""));
  std::map<std::string, std::string> headers{
      {"host", host_header(site)}, {"x-amz-content-sha256", empty_body}, {"x-amz-date", time}};
  if (settings.requester_pays) headers["x-amz-request-payer"] = "requester";
  if (!keys.session_token.empty()) headers["x-amz-security-token"] = keys.session_token;

  const std::string_view resource = url.substr(site.size(), url.find('#') - site.size());
  const std::string_view path = resource.substr(0, resource.find('?'));
  std::string request =
      concat("GET\n", path.empty() ? "/" : percent_encoded(percent_decoded(path), "/"), "\n",
             canonical_query(resource.substr(std::min(path.size() + 1, resource.size()))), "\n");
  std::string names;
  std::vector<std::string> lines;
  for (const auto& [name, value] : headers) {
    request.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
    lines.push_back(std::string(name).append(": ").append(value));
  }
  request.append("\n").append(names).append("\n").append(empty_body);

  const std::string scope = concat(date, "/", settings.region, "/s3/aws4_request");
  const std::string key =
      hmac_of(hmac_of(hmac_of(hmac_of("AWS4" + keys.secret, date), settings.region), "s3"), "aws4_request");
  const std::string signature =
      hmac_of(key, concat("AWS4-HMAC-SHA256\n", time, "\n", scope, "\n", in_hexadecimal(sha256_of(request))));
  lines.push_back(concat("Authorization: AWS4-HMAC-SHA256 Credential=", keys.key_id, "/", scope,
                         ", SignedHeaders=", names, ", Signature=", in_hexadecimal(signature)));
  return lines;
}

}  // namespace stoker::daemon
