#pragma once

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/remote/aws/aws_settings.hpp"

namespace stoker::daemon {

/// Returns the header lines that sign a GET request to S3 with AWS Signature Version 4. libcurl can sign too,
/// but several of its releases compute wrong signatures.
std::vector<std::string> s3_signature_headers(std::string_view url, const AwsSettings& settings,
                                              const AwsKeys& keys, std::time_t now);

}  // namespace stoker::daemon
