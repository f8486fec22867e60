#pragma once

#include <memory>
#include <optional>
#include <string>

#include "daemon/remote/aws/aws_keys.hpp"

namespace stoker::daemon {

class KeyRenewer;

/// The settings for reaching S3. An empty member was not given.
struct AwsSettings {
  /// At most one of these two is set. With neither, requests are unsigned.
  std::shared_ptr<const AwsKeys> fixed_keys{};
  std::shared_ptr<KeyRenewer> renewer{};
  std::string region = "us-east-1";
  std::string endpoint{};
  std::string ca_bundle{};
  std::optional<bool> bucket_in_host{};  ///< Whether the addressing style is "virtual", as against "path".
  bool requester_pays = false;
};

/// Reads the settings from the AWS environment variables, and then from the profile files. It contacts no
/// server and runs no program. Throws RemoteError.
AwsSettings read_aws_settings();

}  // namespace stoker::daemon
