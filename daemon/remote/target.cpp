#include "daemon/remote/target.hpp"

#include <mutex>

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

/// Returns the URL of a server that `variable` may have named, with no slash at its end.
std::string endpoint_url(const std::string& endpoint, std::string_view server, std::string_view variable) {
  if (!is_web_address(endpoint))
    throw RemoteError(
        concat("the ", server, " endpoint must start with https:// or http://: check ", variable));
  const std::string url = web_target(endpoint).url;
  return url.substr(0, url.find_last_not_of('/') + 1);
}

/// Returns whether the bucket's name can go before the host of `url`.
bool can_be_subdomain(const std::string& bucket, std::string_view url) {
  const std::string host = site_of(url).substr(url.find("://") + 3);
  const bool numeric = host.starts_with('[') || host.find_first_not_of("0123456789.:") == std::string::npos;
  // The wildcard in a certificate covers only one DNS label.
  return !numeric && has_only(bucket, url.starts_with("https:") ? "-" : "-.") && bucket == lowered(bucket);
}

std::string bucket_url(const std::string& bucket, const AwsSettings& aws) {
  std::string url = aws.endpoint.empty() ? concat("https://s3.", aws.region, ".amazonaws.com",
                                                  aws.region.starts_with("cn-") ? ".cn" : "")
                                         : endpoint_url(aws.endpoint, "S3", "AWS_ENDPOINT_URL");
  if (aws.bucket_in_host.value_or(aws.endpoint.empty()) && can_be_subdomain(bucket, url))
    return url.insert(url.find("://") + 3, bucket + ".");
  return concat(url, "/", bucket);
}

/// Returns the settings, which it reads if they are null. All locators share the lock, so they stay copyable.
template <class Settings>
std::shared_ptr<const Settings> read_once(std::shared_ptr<const Settings>& settings, Settings (*read)()) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!settings) settings = std::make_shared<Settings>(read());
  return settings;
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
  if (has_dot_folder(rest))
    throw RemoteError(without_secrets(address) + " has . or .. as a folder: give the key without it");
  return S3Location{std::string(bucket), std::string(rest.substr(bucket.size() + 1))};
}

Target Locator::locate(std::string_view address) {
  if (const std::optional<S3Location> s3 = parse_s3_address(address)) return locate(*s3);
  if (const std::optional<HubLocation> file = parse_hub_address(address)) return locate(*file);
  if (is_web_address(address)) return web_target(address);
  const bool has_slashes = address.substr(std::min(address.find(':'), address.size())).starts_with("://");
  throw RemoteError(without_secrets(address) +
                    (has_slashes ? " cannot be read: give an http://, https://, s3:// or hf:// address"
                                 : " has lost a slash: give an address as text, not as a Path"));
}

Target Locator::locate(const S3Location& s3) {
  const std::shared_ptr<const AwsSettings> aws = read_once(aws_, read_aws_settings);
  return {.shown = without_secrets(concat("s3://", s3.bucket, "/", s3.key)),
          .url = concat(bucket_url(s3.bucket, *aws), "/", percent_encoded(s3.key, "/")),
          .aws = aws};
}

Target Locator::locate(const HubLocation& file) {
  Target target = locate_on_hub(concat("/datasets/", file.repository, "/resolve/",
                                       percent_encoded(file.revision), "/", percent_encoded(file.path, "/")));
  target.shown = without_secrets(file.address());
  return target;
}

Target Locator::locate_on_hub(std::string_view path) {
  const std::shared_ptr<const HubSettings> hub = read_once(hub_, read_hub_settings);
  const std::string url = concat(endpoint_url(hub->endpoint, "Hugging Face", "HF_ENDPOINT"), path);
  return {.shown = without_secrets(url), .url = url, .hub = hub};
}

}  // namespace stoker::daemon
