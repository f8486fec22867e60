#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"
#include "daemon/reporter.hpp"

namespace stoker::fuzz {

/// One parser under test. libFuzzer and CTest drive the same ones: each file in targets/ defines one.
struct Target {
  using Seeds = std::vector<std::string> (*)();
  using Run = bool (*)(std::string_view input);

  /// `name` is its file's.
  Target(const char* name, Seeds make_seeds, Run parse) noexcept : seeds(make_seeds), run(parse) {
    all()[name] = this;
  }

  static std::map<std::string, const Target*>& all() {
    static std::map<std::string, const Target*> targets;
    return targets;
  }

  /// Small inputs that the parser accepts.
  Seeds seeds;
  /// Returns whether the parser accepted the input. It catches the errors that the parser documents, so
  /// whatever it throws is a finding.
  Run run;
};

/// Takes the first byte off the input, or gives 0 where there is none.
inline std::uint8_t take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  return byte;
}

struct Silence final : daemon::Reporter {
  void progress(const std::string& /*text*/) override {}
  void warn(const std::string& /*text*/) override {}
};

}  // namespace stoker::fuzz
