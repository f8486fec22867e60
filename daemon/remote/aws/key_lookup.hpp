#pragma once

#include <optional>
#include <string>

#include "common/clock.hpp"
#include "daemon/remote/aws/aws_keys.hpp"
#include "daemon/remote/aws/background_program.hpp"
#include "daemon/remote/aws/key_source.hpp"

namespace stoker::daemon {

/// One attempt to get keys from a source. It never blocks.
class KeyLookup {
 public:
  struct Result {
    std::optional<AwsKeys> keys{};
    std::string error{};     ///< Says why there are no keys, and what to do. It holds no secret.
    bool permanent = false;  ///< Whether another attempt would be pointless.
  };

  /// The source must outlive the lookup, which fails once it has taken `limit`.
  KeyLookup(const KeySource& source, common::Seconds limit) : source_(source), limit_(limit) {}

  /// Returns the result once there is one, and by then no program is left running. Do not call it again after
  /// that.
  std::optional<Result> poll();

 private:
  std::optional<Result> advance();
  [[nodiscard]] Result result_of(int code, const std::string& output) const;
  [[nodiscard]] Result failure(const std::string& predicate, bool permanent = false) const;

  const KeySource& source_;
  common::Seconds limit_;
  common::Seconds spent_{};
  common::ObservedTime clock_{common::Seconds(0.25)};
  std::size_t current_ = 0;  ///< The index of the program that is being tried.
  std::optional<BackgroundProgram> running_;
};

}  // namespace stoker::daemon
