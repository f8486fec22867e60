#pragma once

#include <map>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// The settings of each section of an AWS file, with their names in lower case. A setting that is indented
/// under another has both names, as in "s3.endpoint_url". The lines of a longer value are joined by line
/// feeds.
using AwsSections = std::map<std::string, std::map<std::string, std::string>>;

/// Parses an AWS credentials or config file. Throws RemoteError, which names `path` and the line but quotes
/// nothing, because the line may hold a secret.
AwsSections parse_aws_file(std::string_view bytes, const std::string& path);

}  // namespace stoker::daemon
