#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/remote/aws_settings.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

/// Signals that an address cannot be read. It is never a BadSample, because which samples are skipped must
/// not depend on the network. Its message holds no credentials.
class RemoteError : public proto::BadSpec {
 public:
  using BadSpec::BadSpec;
};

/// The URL of a request and the credentials for it.
struct Target {
  std::string shown;  ///< The address without secrets. No other member may appear in a message or a file.
  std::string url;    ///< The URL is percent-encoded, and has no user or password.
  std::string user{};
  std::string password{};
  std::shared_ptr<const AwsSettings> aws{};  ///< Null unless the target is on S3.
};

struct S3Location {
  std::string bucket;
  std::string key;
};

/// Splits an address into bucket and key. Returns nothing unless it starts with `s3://`. Throws RemoteError.
std::optional<S3Location> parse_s3_address(std::string_view address);

/// Turns addresses into targets. Unless it was given AWS settings, it reads them at the first S3 address.
class Locator {
 public:
  explicit Locator(std::shared_ptr<const AwsSettings> aws = nullptr) : aws_(std::move(aws)) {}

  /// These throw RemoteError.
  Target locate(std::string_view address);
  Target locate(const S3Location& s3);

 private:
  std::shared_ptr<const AwsSettings> aws_;
};

/// Percent-encodes all characters but letters, digits, `-._~` and those in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");

/// Returns the scheme, host and port of a URL, as in "https://example.org:8443".
std::string site_of(std::string_view url);

/// Returns the URL without the parameters that sign it, which change while the object stays the same.
std::string unsigned_url(std::string_view url);

}  // namespace stoker::daemon
