#include "daemon/remote/target.hpp"

#include <array>

#include "proto/address.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::has_only;
using proto::lowered;
using proto::whole_number;
using proto::without_secrets;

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

bool is_web_address(std::string_view address) {
  const std::string start = lowered(address.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

Target web_target(std::string_view address) {
  Target target{.shown = without_secrets(address), .url = ""};
  const std::string_view scheme = address.substr(0, address.find("://") + 3);
  std::string_view rest = address.substr(scheme.size(), address.find('#') - scheme.size());
  if (const std::size_t at = rest.substr(0, rest.find_first_of("/?")).rfind('@');
      at != std::string_view::npos) {
    const std::size_t colon = std::min(rest.find(':'), at);
    target.user = percent_decoded(rest.substr(0, colon));
    if (colon < at) target.password = percent_decoded(rest.substr(colon + 1, at - colon - 1));
    rest.remove_prefix(at + 1);
  }
  const std::string_view host = rest.substr(0, rest.find_first_of("/?"));
  const std::size_t colon = host.ends_with(']') ? std::string_view::npos : host.rfind(':');
  if (host.empty() || (colon != std::string_view::npos && !whole_number(host.substr(colon + 1)))) {
    throw RemoteError(target.shown + " has no host and port that can be read. In a user or password, write " +
                      "/ as %2F, ? as %3F and # as %23");
  }
  target.url = concat(lowered(scheme), host, percent_encoded(rest.substr(host.size()), "%/?:@!$&'()*+,;=[]"));
  return target;
}

std::string bucket_url(const std::string& bucket, const AwsSettings& aws) {
  if (!aws.endpoint.empty()) {
    if (!is_web_address(aws.endpoint))
      throw RemoteError("the S3 endpoint must start with https:// or http://: check AWS_ENDPOINT_URL");
    const std::string url = web_target(aws.endpoint).url;
    return concat(url.substr(0, url.find_last_not_of('/') + 1), "/", bucket);
  }
  const std::string host =
      concat("s3.", aws.region, ".amazonaws.com", aws.region.starts_with("cn-") ? ".cn" : "");
  // The wildcard in S3's certificate covers only one DNS label, so other bucket names go in the path.
  const bool is_label = has_only(bucket, "-") && bucket == lowered(bucket);
  return is_label ? concat("https://", bucket, ".", host) : concat("https://", host, "/", bucket);
}

bool is_signing_parameter(const std::string& name) {
  constexpr auto kNames = std::to_array<std::string_view>({"access_token", "awsaccesskeyid", "expires",
                                                           "googleaccessid", "key-pair-id", "policy", "se",
                                                           "sig", "signature", "ske", "skt", "st", "token"});
  return name.starts_with("x-amz-") || name.starts_with("x-goog-") || std::ranges::count(kNames, name) > 0;
}

}  // namespace

std::optional<S3Location> parse_s3_address(std::string_view address) {
  constexpr std::string_view kScheme = "s3://";
  if (!address.starts_with(kScheme)) return std::nullopt;
  const std::string_view rest = address.substr(kScheme.size());
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  if (bucket.empty() || !has_only(bucket, "-._")) {
    throw RemoteError(without_secrets(address) + " does not start with a bucket's name. Keys go in " +
                      "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a host in AWS_ENDPOINT_URL");
  }
  if (rest.size() <= bucket.size() + 1 || rest.ends_with('/'))
    throw RemoteError(without_secrets(address) + " is a folder: name the files inside it, by a glob");
  // libcurl would resolve "." and "..", and so read another key. From version 8 on, that cannot be turned
  // off.
  if (rest.find("/./") != std::string_view::npos || rest.find("/../") != std::string_view::npos)
    throw RemoteError(without_secrets(address) + " has . or .. as a folder: give the key without it");
  return S3Location{std::string(bucket), std::string(rest.substr(bucket.size() + 1))};
}

Target Locator::locate(std::string_view address) {
  if (const std::optional<S3Location> s3 = parse_s3_address(address)) return locate(*s3);
  if (is_web_address(address)) return web_target(address);
  const bool has_slashes = address.substr(std::min(address.find(':'), address.size())).starts_with("://");
  throw RemoteError(without_secrets(address) +
                    (has_slashes ? " cannot be read: give an http://, https:// or s3:// address"
                                 : " has lost a slash: give an address as text, not as a Path"));
}

Target Locator::locate(const S3Location& s3) {
  if (!aws_) aws_ = std::make_shared<AwsSettings>(read_aws_settings());
  // libcurl signs the path as it is given, so the path must be encoded exactly as S3 encodes it.
  return {.shown = without_secrets(concat("s3://", s3.bucket, "/", s3.key)),
          .url = concat(bucket_url(s3.bucket, *aws_), "/", percent_encoded(s3.key, "/")),
          .aws = aws_};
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

}  // namespace stoker::daemon
