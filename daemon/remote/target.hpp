#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/remote/aws_settings.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

/// An address cannot be read. It is never a BadSample: what is skipped must not depend on the network.
/// Its text holds no credentials.
class RemoteError : public proto::BadSpec {
 public:
  using BadSpec::BadSpec;
};

/// What to send a request to, and as whom.
struct Target {
  std::string shown;  ///< The only member that a message or a file may hold.
  std::string url;    ///< Percent-encoded, and with no user or password.
  std::string user{};
  std::string password{};
  std::shared_ptr<const AwsSettings> aws{};  ///< Null unless it is on S3.
};

struct S3Place {
  std::string bucket;
  std::string key;
};

/// Nothing unless the address starts with `s3://`. Throws RemoteError.
std::optional<S3Place> s3_place(std::string_view address);

/// Turns addresses into targets. It reads the AWS settings for the first one on S3, unless it was given some.
class Locator {
 public:
  explicit Locator(std::shared_ptr<const AwsSettings> aws = nullptr) : aws_(std::move(aws)) {}

  /// These throw RemoteError.
  Target locate(std::string_view address);
  Target locate(const S3Place& place);

 private:
  std::shared_ptr<const AwsSettings> aws_;
};

/// Percent-encodes all but letters, digits, `-._~` and what is `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");

/// "https://example.org:8443"
std::string site_of(std::string_view url);

/// Without the parameters that sign it, which change while the object stays the same.
std::string unsigned_url(std::string_view url);

}  // namespace stoker::daemon
