#pragma once

#include <cstdint>
#include <string>

#include "common/clock.hpp"

namespace stoker::daemon {

/// How a source that is being opened talks to the user.
class Reporter {
 public:
  virtual ~Reporter() = default;
  /// Says that work goes on: "scanning train: 12000 files". Call it often, since an open that stays
  /// silent for the queue's timeout is killed; it drops what comes too fast.
  virtual void progress(const std::string& text) = 0;
  virtual void warn(const std::string& text) = 0;
  /// Says which version of a file the source has opened. A process that opens the source again for the same
  /// stream must find the same versions, which a fingerprint cannot promise: it only samples a large file.
  virtual void opened_file(const std::string& /*path*/, std::uint64_t /*version*/) {}
  /// How long the user will wait for something that makes no progress: the queue's timeout.
  [[nodiscard]] virtual common::Seconds timeout() const { return common::Seconds(300); }
  /// Whether the user has asked for bad samples to be replaced: the queue's on_error is "skip".
  [[nodiscard]] virtual bool skips_bad_samples() const { return false; }
};

}  // namespace stoker::daemon
