#include "daemon/remote/aws/aws_keys.hpp"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <nlohmann/json.hpp>

#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Parses a time such as "2030-01-31T12:00:00.5+01:00". A time with no zone is in UTC.
std::optional<WallTime> parse_iso_time(std::string text) {
  std::ranges::replace(text, ' ', 'T');
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  double fraction = 0;
  if (*rest == '.')
    rest = std::from_chars(rest, text.data() + text.size(), fraction, std::chars_format::fixed).ptr;
  std::tm zone{};
  if (*rest != '\0' && std::string_view(rest) != "UTC") {
    rest = ::strptime(rest, "%z", &zone);
    if (rest == nullptr || *rest != '\0') return std::nullopt;
  }
  return WallTime(common::Seconds(static_cast<double>(::timegm(&parts) - zone.tm_gmtoff) + fraction));
}

/// Returns an empty string for a member that is missing or null.
std::string printed_text(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return "";
  if (!found->is_string()) throw RemoteError(proto::concat("prints a value for ", name, " that is not text"));
  return std::string(proto::trimmed(found->get_ref<const std::string&>()));
}

}  // namespace

AwsKeys parse_printed_keys(std::string_view output) {
  const auto object = nlohmann::json::parse(output, nullptr, false);
  if (!object.is_object()) throw RemoteError("prints something other than one JSON object");
  if (const auto version = object.find("Version"); version == object.end() || *version != 1)
    throw RemoteError("does not print \"Version\": 1");
  AwsKeys keys{printed_text(object, "AccessKeyId"), printed_text(object, "SecretAccessKey"),
               printed_text(object, "SessionToken")};
  if (keys.key_id.empty()) throw RemoteError("prints no AccessKeyId");
  if (keys.secret.empty()) throw RemoteError("prints no SecretAccessKey");
  if (!is_visible_ascii(keys.key_id + keys.session_token))
    throw RemoteError("prints an AccessKeyId or a SessionToken with a space or an odd character");
  if (const std::string expiration = printed_text(object, "Expiration"); !expiration.empty()) {
    keys.expiry = parse_iso_time(expiration);
    if (!keys.expiry)
      throw RemoteError("prints an Expiration that is not a time such as 2030-01-31T12:00:00Z");
  }
  return keys;
}

}  // namespace stoker::daemon
