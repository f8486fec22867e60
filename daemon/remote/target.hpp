#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/remote/aws/aws_settings.hpp"
#include "daemon/remote/hub/hub_address.hpp"
#include "daemon/remote/hub/hub_settings.hpp"
#include "daemon/remote/url.hpp"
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
  std::shared_ptr<const HubSettings> hub{};  ///< Null unless the target is on the Hugging Face Hub.
};

struct S3Location {
  std::string bucket;
  std::string key;
};

/// Splits an address into bucket and key. Returns nothing unless it starts with `s3://`. Throws RemoteError.
std::optional<S3Location> parse_s3_address(std::string_view address);

/// Turns addresses into targets, and contacts no server. Unless it was given the settings for S3 or the Hub,
/// it reads them at the first address that needs them. Several threads may use one locator, or one target, at
/// once.
class Locator {
 public:
  explicit Locator(std::shared_ptr<const AwsSettings> aws = nullptr,
                   std::shared_ptr<const HubSettings> hub = nullptr)
      : aws_(std::move(aws)), hub_(std::move(hub)) {}

  /// These throw RemoteError.
  Target locate(std::string_view address);
  Target locate(const S3Location& s3);
  Target locate(const HubLocation& file);
  /// `path` starts with a slash, and is percent-encoded.
  Target locate_on_hub(std::string_view path);

 private:
  std::shared_ptr<const AwsSettings> aws_;
  std::shared_ptr<const HubSettings> hub_;
};

}  // namespace stoker::daemon
