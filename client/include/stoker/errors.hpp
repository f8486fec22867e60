#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <stoker/export.hpp>
#include <string>
#include <string_view>

namespace stoker {

/// The base of Stoker's errors. By itself it means a misuse, such as reading from a closed loader.
class STOKER_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A spec cannot be opened. It names the option or file, and what would be right.
class STOKER_API SpecError : public Error {
 public:
  using Error::Error;
};

/// No daemon could be reached or started. It says why.
class STOKER_API DaemonUnavailable : public Error {
 public:
  using Error::Error;
};

enum class Reason : std::uint8_t { worker_died, sample_error, timeout, daemon_lost, out_of_memory, stopped };

/// Returns the reason's name, such as "worker_died".
STOKER_API std::string_view name(Reason reason);

/// The queue has ended, for the first cause that was found. A read throws it after the complete batches
/// before the fault, and so does every later read. Batches that were handed out stay valid.
class STOKER_API QueueKilled : public Error {
 public:
  QueueKilled(const std::string& text, Reason reason, std::optional<int> pid = {},
              std::optional<int> signal = {}, std::optional<std::int64_t> sample = {},
              std::string traceback = {})
      : Error(text),
        reason_(reason),
        pid_(pid),
        signal_(signal),
        sample_(sample),
        traceback_(std::move(traceback)) {}

  [[nodiscard]] Reason reason() const { return reason_; }
  /// Returns the id of the process at fault: a worker, or the daemon.
  [[nodiscard]] std::optional<int> pid() const { return pid_; }
  [[nodiscard]] std::optional<int> signal() const { return signal_; }
  /// Returns the id of the sample that the worker was loading.
  [[nodiscard]] std::optional<std::int64_t> sample() const { return sample_; }
  /// Returns a Python worker's traceback. It is empty for any other fault.
  [[nodiscard]] const std::string& traceback() const { return traceback_; }

 private:
  Reason reason_;
  std::optional<int> pid_;
  std::optional<int> signal_;
  std::optional<std::int64_t> sample_;
  std::string traceback_;
};

}  // namespace stoker
