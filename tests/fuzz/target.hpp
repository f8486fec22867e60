#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"
#include "daemon/reporter.hpp"

namespace stoker::fuzz {

/// One parser under test. Each file in targets/ defines one, and both libFuzzer and CTest run them.
struct Target {
  using Seeds = std::vector<std::string> (*)();
  using Run = bool (*)(std::string_view input);

  /// `name` must be the name of the target's file.
  Target(const char* name, Seeds make_seeds, Run parse) noexcept : seeds(make_seeds), run(parse) {
    all()[name] = this;
  }

  static std::map<std::string, const Target*>& all() {
    static std::map<std::string, const Target*> targets;
    return targets;
  }

  /// Returns small inputs that the parser accepts.
  Seeds seeds;
  /// Returns whether the parser accepted the input. It catches the errors that the parser documents, so
  /// whatever it throws is a finding.
  Run run;
};

/// Removes and returns the input's first byte, or returns 0 if the input is empty.
inline std::uint8_t take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  return byte;
}

struct SilentReporter final : daemon::Reporter {
  void progress(const std::string& /*text*/) override {}
  void warn(const std::string& /*text*/) override {}
};

}  // namespace stoker::fuzz
