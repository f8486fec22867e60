#pragma once

#include <map>
#include <string>
#include <string_view>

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

/// Each section's settings. One that is indented under another is named after both: "s3.endpoint_url".
using AwsSections = std::map<std::string, std::map<std::string, std::string>>;

/// Of a credentials or config file. Throws RemoteError, which names `path` and a line but quotes none.
AwsSections parse_aws_file(std::string_view text, const std::string& path);

}  // namespace stoker::daemon
