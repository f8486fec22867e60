#include "daemon/remote/aws_settings.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/remote/target.hpp"
#include "proto/arguments.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::has_only;
using proto::lowered;
using proto::trimmed;
using Profile = AwsSections::mapped_type;

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// None of the values that matter here has a space before either mark.
std::string_view uncommented(std::string_view text) {
  return trimmed(
      text.substr(0, std::min({text.find(" #"), text.find(" ;"), text.find("\t#"), text.find("\t;")})));
}

/// `profile  "a b"` is "profile a b".
std::string section_name(std::string_view text) {
  text = trimmed(text);
  const std::size_t space = text.find_first_of(" \t");
  if (space == std::string_view::npos) return std::string(text);
  return concat(text.substr(0, space), " ", unquoted(trimmed(text.substr(space))));
}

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
  // As in the AWS tools, these outrank a profile's own keys, and a process does not.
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

AwsSections parse_aws_file(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos)
    throw RemoteError(path + " is not UTF-8 text: save it as such");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  AwsSections sections;
  Profile* section = nullptr;
  std::string parent;  // The last setting, if it had no value.
  std::size_t parent_indent = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(whole.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    const std::string_view line = uncommented(whole);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[' && line.find(']') != std::string_view::npos) {
      section = &sections[section_name(line.substr(1, line.find(']') - 1))];
      parent.clear();
      continue;
    }
    const std::size_t indent = whole.find_first_not_of(" \t");
    const std::size_t mark = line.find_first_of("=:");
    if (section == nullptr || mark == std::string_view::npos) {
      throw RemoteError(concat(path, ", line ", number, ": it must be ",
                               section == nullptr ? "a [profile]'s name" : "NAME = VALUE"));
    }
    const std::string key = lowered(trimmed(line.substr(0, mark)));
    const std::string_view value = unquoted(trimmed(line.substr(mark + 1)));
    if (!parent.empty() && indent > parent_indent) {
      (*section)[concat(parent, ".", key)] = value;
      continue;
    }
    (*section)[key] = value;
    parent = value.empty() ? key : "";
    parent_indent = indent;
  }
  return sections;
}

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
