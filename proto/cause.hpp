#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/text.hpp"

namespace stoker::proto {

enum class Reason : std::uint8_t { worker_died, sample_error, timeout, daemon_lost, out_of_memory, stopped };
inline constexpr std::array<std::string_view, 6> kReasonNames{"worker_died", "sample_error",  "timeout",
                                                              "daemon_lost", "out_of_memory", "stopped"};

inline constexpr std::string_view kForkDeadlock =
    "waits for a lock or a thread that the fork has left behind in the trainer";

/// Describes why a queue was killed.
struct Cause {
  Reason reason = Reason::stopped;
  std::string message{};  ///< Says what happened, and to what.
  std::string detail{};   ///< Gives the position in the stream, and says what to do.
  std::optional<std::int32_t> pid{};
  std::optional<std::int32_t> signal{};
  std::optional<std::int64_t> sample{};
  std::string sample_name{};
  std::string traceback{};  ///< The stack of a Python worker.
  /// Whether the fault was in the daemon or the template and not in a sample, so that a new queue may
  /// succeed.
  bool reopening_helps = false;
  /// Whether the fault came from forking the trainer, so that workers in a new interpreter may succeed.
  bool needs_fresh_workers = false;
};

/// Counts the faults that have been healed. The supervisor and the client both heal faults within the one
/// limit of `restarts` for each epoch, so each sends its count to the other.
struct Restarts {
  std::uint64_t total = 0;
  std::uint64_t epoch = 0;
  std::uint32_t in_epoch = 0;

  /// Counts a restart in the epoch `now`. Returns false instead if that epoch has had `limit` restarts
  /// already.
  bool spend(std::uint64_t now, std::uint32_t limit) {
    if (now != epoch) *this = {total, now, 0};
    if (in_epoch >= limit) return false;
    ++in_epoch;
    ++total;
    return true;
  }
};

inline std::string describe(const Restarts& restarts, std::uint32_t limit) {
  return concat("(restart ", restarts.in_epoch, " of ", limit, " in epoch ", restarts.epoch, ")");
}

/// Returns the advice for a fault that was not healed because no restart was left. `remedy` says what a
/// restart would have done.
inline std::string describe_restarts(const Restarts& restarts, std::uint32_t limit, std::string_view remedy) {
  return limit == 0 ? concat("Set restarts=N to ", remedy, " and go on.")
                    : concat("Epoch ", restarts.epoch, " has used up restarts=", limit, ".");
}

/// Returns the text of the error that the user sees.
inline std::string to_string(const Cause& cause) {
  return printable(concat("queue killed: ", cause.message, cause.detail.empty() ? "" : "\n  ", cause.detail,
                          cause.traceback.empty() ? "" : "\n\n", cause.traceback));
}

/// Each line of a warning that reports skipped samples begins with this.
inline constexpr std::string_view kSkipWarning = "skipped ";

/// Returns text such as "sample 81234 (train/a/17.jpg)".
inline std::string describe_sample(std::int64_t id, std::string_view name) {
  return name.empty() ? concat("sample ", id) : concat("sample ", id, " (", one_line(name), ")");
}

/// Returns text such as "epoch 3, step 316, seed 0."
inline std::string describe_position(std::uint64_t epoch, std::uint64_t step, std::uint64_t seed) {
  return concat("epoch ", epoch, ", step ", step, ", seed ", seed, ".");
}

}  // namespace stoker::proto
