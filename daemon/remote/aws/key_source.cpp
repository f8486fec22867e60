#include "daemon/remote/aws/key_source.hpp"

#include <optional>

#include "common/package_folders.hpp"
#include "common/spawn.hpp"
#include "daemon/remote/settings.hpp"
#include "daemon/remote/target.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr const char* kAskBotocore =
#include <ask_botocore.inc>
    ;

/// Returns nothing if a quote is not closed. wordexp() would also expand the words, and refuse a bare "&".
std::optional<std::vector<std::string>> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = '\0';
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char each = command[at];
    if (quote == '\0' && (each == ' ' || each == '\t' || each == '\n')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = at + 1 < command.size() ? command[at + 1] : '\0';
    if (each == '\\' && next != '\0' && (quote == '\0' || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += command[++at];
    } else if (quote == '\0' ? each == '"' || each == '\'' : each == quote) {
      quote = quote == '\0' ? each : '\0';
    } else {
      words.back() += each;
    }
  }
  return quote == '\0' ? std::optional(words) : std::nullopt;
}

void set_in(std::vector<std::string>& environment, const std::string& name, const std::string& value) {
  std::erase_if(environment, [&](const std::string& each) { return each.starts_with(name + "="); });
  environment.push_back(proto::concat(name, "=", value));
}

}  // namespace

KeySource credential_process_source(std::string_view command, const std::string& profile) {
  const std::string name = proto::concat("the credential_process of the AWS profile \"", profile, "\"");
  const std::optional<std::vector<std::string>> words = split_command(command);
  if (!words) throw RemoteError(name + " has a quote that is not closed");
  return {name, {{KeyProgram::Kind::credential_process, *words}}, common::current_environment()};
}

KeySource aws_tools_source(std::string name, const std::string& region, bool on_demand) {
  KeySource source{std::move(name), {}, common::current_environment(), on_demand};
  // botocore must use the same profile and region as the requests, but reads these variables first.
  if (const std::string profile = setting_variable("AWS_PROFILE"); !profile.empty())
    set_in(source.environment, "AWS_DEFAULT_PROFILE", profile);
  set_in(source.environment, "AWS_DEFAULT_REGION", region);
  for (const std::string& python : common::python_candidates())
    source.programs.push_back({KeyProgram::Kind::botocore, {python, "-c", kAskBotocore}});
  source.programs.push_back(
      {KeyProgram::Kind::aws_cli, {"aws", "configure", "export-credentials", "--format", "process"}});
  return source;
}

}  // namespace stoker::daemon
