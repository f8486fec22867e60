#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"

namespace stoker::daemon {

using WallTime = std::chrono::time_point<std::chrono::system_clock, common::Seconds>;

/// The keys that sign requests. No member but the expiry may appear in a message or a file.
struct AwsKeys {
  std::string key_id{};
  std::string secret{};
  std::string session_token{};
  std::optional<WallTime> expiry{};
};

/// Parses the JSON that a credential_process prints. Throws RemoteError, whose message is a predicate such as
/// "prints no AccessKeyId", and quotes nothing of the output.
AwsKeys parse_printed_keys(std::string_view output);

}  // namespace stoker::daemon
