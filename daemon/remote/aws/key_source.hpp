#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stoker::daemon {

/// A program that prints AWS keys.
struct KeyProgram {
  enum class Kind : char { credential_process, botocore, aws_cli };

  Kind kind;
  std::vector<std::string> words;

  bool operator==(const KeyProgram&) const = default;
};

/// Says how to get keys that are in no variable or file.
struct KeySource {
  std::string name;                  ///< Names the source in messages, and holds no secret.
  std::vector<KeyProgram> programs;  ///< The first one that is installed is used.
  std::vector<std::string> environment;
  /// Whether the keys are looked for only once a server has refused an unsigned request. That keeps public
  /// buckets quick, since the search for an instance's role takes seconds on other machines.
  bool on_demand = false;

  bool operator==(const KeySource&) const = default;
};

/// Splits the command as the AWS tools do: with a shell's quoting, but with no expansion. Throws RemoteError.
KeySource credential_process_source(std::string_view command, const std::string& profile);

/// Returns a source that asks botocore, or else the AWS CLI. They read the profile for themselves.
KeySource aws_tools_source(std::string name, const std::string& region, bool on_demand);

}  // namespace stoker::daemon
