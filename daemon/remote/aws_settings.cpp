#include "daemon/remote/aws_settings.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/remote/aws_file.hpp"
#include "daemon/remote/target.hpp"
#include "proto/arguments.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::has_only;
using proto::trimmed;
using Profile = AwsSections::mapped_type;

std::string variable(const char* name) {
  return std::string(trimmed(common::environment(name).value_or("")));
}

std::string first_given(std::initializer_list<std::string> values) {
  const auto* found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

AwsSections read_aws_file(const char* name, const std::string& usual) {
  const std::string path = proto::expand_home(first_given({variable(name), usual}));
  if (const auto text = common::read_file(path)) return parse_aws_file(*text, path);
  if (errno == ENOENT || errno == ENOTDIR) return {};
  const std::string why = std::generic_category().message(errno);
  throw RemoteError(concat("cannot read ", path, ": ", why));
}

void take_keys(Profile& profile, const std::string& name, AwsSettings& settings) {
  const auto refuse_if_set = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (profile[key].empty()) continue;
      throw RemoteError(concat("the AWS profile \"", name, "\" gets its keys through ", key,
                               ", which is not supported: first run eval \"$(aws configure ",
                               "export-credentials --profile ", name, " --format env)\""));
    }
  };
  // As in the AWS tools, these settings take precedence over a profile's own keys, but credential_process
  // does not.
  refuse_if_set({"role_arn", "sso_session", "sso_start_url"});
  settings.key_id = profile["aws_access_key_id"];
  settings.secret = profile["aws_secret_access_key"];
  settings.session_token = first_given({profile["aws_session_token"], profile["aws_security_token"]});
  if (settings.key_id.empty()) refuse_if_set({"credential_process"});
  if (settings.key_id.empty() != settings.secret.empty()) {
    throw RemoteError(
        concat("the AWS profile \"", name, "\" needs both aws_access_key_id and aws_secret_access_key"));
  }
}

void check_settings(const AwsSettings& settings) {
  const auto is_visible = [](char each) { return each > ' ' && each < '\x7f'; };
  if (!std::ranges::all_of(settings.key_id + settings.session_token, is_visible))
    throw RemoteError(
        "the AWS access key id or session token has a space or an odd character: copy it again");
  if (!has_only(settings.region, "-_"))
    throw RemoteError("the AWS region is not a name such as eu-west-1: set AWS_REGION");
}

}  // namespace

AwsSettings read_aws_settings() {
  const std::string name = first_given({variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), "default"});
  AwsSections credentials = read_aws_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  AwsSections config = read_aws_file("AWS_CONFIG_FILE", "~/.aws/config");
  if (name != "default" && !credentials.contains(name) && !config.contains("profile " + name))
    throw RemoteError(
        concat("there is no AWS profile \"", name, "\": check AWS_PROFILE, and the files in ~/.aws"));
  Profile profile = credentials[name];
  profile.merge(config["profile " + name]);
  if (name == "default") profile.merge(config[name]);

  AwsSettings settings{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                       variable("AWS_SESSION_TOKEN")};
  if (settings.key_id.empty() != settings.secret.empty())
    throw RemoteError("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (settings.key_id.empty()) take_keys(profile, name, settings);
  settings.region = first_given(
      {variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), profile["region"], settings.region});
  settings.endpoint = first_given({variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"),
                                   config["services " + profile["services"]]["s3.endpoint_url"],
                                   profile["s3.endpoint_url"], profile["endpoint_url"]});
  settings.ca_bundle = proto::expand_home(first_given({variable("AWS_CA_BUNDLE"), profile["ca_bundle"]}));
  check_settings(settings);
  return settings;
}

}  // namespace stoker::daemon
