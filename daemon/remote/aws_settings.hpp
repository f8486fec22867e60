#pragma once

#include <string>

namespace stoker::daemon {

/// The settings for reaching S3. An empty member was not given.
struct AwsSettings {
  std::string key_id{};
  std::string secret{};
  std::string session_token{};
  std::string region = "us-east-1";
  std::string endpoint{};
  std::string ca_bundle{};
};

/// Reads the settings from the AWS environment variables, and then from the profile files. It contacts no
/// server and runs no program. Throws RemoteError, also for a profile that would need either.
AwsSettings read_aws_settings();

}  // namespace stoker::daemon
