#include "daemon/remote/aws/aws_settings.hpp"

#include "daemon/remote/aws/aws_file.hpp"
#include "daemon/remote/aws/key_renewer.hpp"
#include "daemon/remote/settings.hpp"
#include "daemon/remote/target.hpp"
#include "proto/arguments.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using Profile = AwsSections::mapped_type;

AwsSections read_aws_file(const char* name, const std::string& usual) {
  const std::string path = proto::expand_home(first_given({setting_variable(name), usual}));
  const std::optional<std::string> bytes = read_settings_file(path);
  return bytes ? parse_aws_file(*bytes, path) : AwsSections{};
}

/// Returns null if no keys are given. `if_half_given` is the error for an id with no secret, or the reverse.
std::shared_ptr<const AwsKeys> checked_keys(AwsKeys keys, const std::string& if_half_given) {
  if (keys.key_id.empty() != keys.secret.empty()) throw RemoteError(if_half_given);
  if (keys.key_id.empty()) return nullptr;
  if (!is_visible_ascii(keys.key_id + keys.session_token))
    throw RemoteError(
        "the AWS access key id or session token has a space or an odd character: copy it again");
  return std::make_shared<AwsKeys>(std::move(keys));
}

/// Chooses where the keys come from, in the order that the AWS tools follow.
void choose_keys(Profile& profile, const std::string& name, AwsSettings& settings) {
  settings.fixed_keys =
      checked_keys({setting_variable("AWS_ACCESS_KEY_ID"), setting_variable("AWS_SECRET_ACCESS_KEY"),
                    setting_variable("AWS_SESSION_TOKEN")},
                   "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (settings.fixed_keys) return;
  for (const char* key : {"role_arn", "sso_session", "sso_start_url", "login_session"}) {
    if (profile[key].empty()) continue;
    settings.renewer = KeyRenewer::of(
        aws_tools_source(concat("the ", key, " of the AWS profile \"", name, "\""), settings.region, false));
    return;
  }
  settings.fixed_keys = checked_keys(
      {profile["aws_access_key_id"], profile["aws_secret_access_key"],
       first_given({profile["aws_session_token"], profile["aws_security_token"]})},
      concat("the AWS profile \"", name, "\" needs both aws_access_key_id and aws_secret_access_key"));
  if (settings.fixed_keys) return;
  const std::string& command = profile["credential_process"];
  settings.renewer =
      KeyRenewer::of(command.empty() ? aws_tools_source("the search for this machine's role", settings.region,
                                                        !settings.requester_pays)
                                     : credential_process_source(command, name));
}

std::optional<bool> is_virtual_style(const std::string& style, const std::string& profile) {
  if (style.empty() || style == "auto") return std::nullopt;
  if (style == "virtual" || style == "path") return style == "virtual";
  throw RemoteError(
      concat("addressing_style in the AWS profile \"", profile, "\" must be virtual, path or auto"));
}

}  // namespace

AwsSettings read_aws_settings() {
  const auto variable = setting_variable;
  const std::string name = first_given({variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), "default"});
  AwsSections credentials = read_aws_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  AwsSections config = read_aws_file("AWS_CONFIG_FILE", "~/.aws/config");
  if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name))
    throw RemoteError(
        concat("there is no AWS profile \"", name, "\": check AWS_PROFILE, and the files in ~/.aws"));
  Profile profile = credentials[name];
  profile.merge(config["profile " + name]);
  if (name == "default") profile.merge(config[name]);

  AwsSettings settings;
  const std::string payer =
      first_given({variable("AWS_REQUEST_PAYER"), profile["s3.request_payer"], profile["request_payer"]});
  settings.requester_pays = proto::lowered(payer) == "requester" || is_switched_on(payer);
  settings.region = first_given(
      {variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), profile["region"], settings.region});
  if (!proto::has_only(settings.region, "-_"))
    throw RemoteError("the AWS region is not a name such as eu-west-1: set AWS_REGION");
  settings.endpoint = first_given({variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"),
                                   config["services " + profile["services"]]["s3.endpoint_url"],
                                   profile["s3.endpoint_url"], profile["endpoint_url"]});
  settings.ca_bundle = proto::expand_home(first_given({variable("AWS_CA_BUNDLE"), profile["ca_bundle"]}));
  settings.bucket_in_host =
      is_virtual_style(first_given({profile["s3.addressing_style"], profile["addressing_style"]}), name);
  choose_keys(profile, name, settings);
  return settings;
}

}  // namespace stoker::daemon
