#pragma once

#include <string>

namespace stoker::daemon {

/// How to reach S3. What is empty was not given.
struct AwsSettings {
  std::string key_id{};
  std::string secret{};
  std::string session_token{};
  std::string region = "us-east-1";
  std::string endpoint{};
  std::string ca_bundle{};
};

/// From the AWS variables, and then the profile files. It asks no server, and runs no program.
/// Throws RemoteError, also for a profile that would need either.
AwsSettings read_aws_settings();

}  // namespace stoker::daemon
