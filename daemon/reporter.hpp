#pragma once

#include <cstdint>
#include <string>

#include "common/clock.hpp"

namespace stoker::daemon {

class Source;

/// A source uses this interface while it opens, to report to the user and to read the queue's settings.
class Reporter {
 public:
  virtual ~Reporter() = default;
  /// Reports progress, such as "scanning train: 12000 files". Call it often, since a queue that reports
  /// nothing for the length of its timeout is killed. Reports that come too fast are dropped.
  virtual void progress(const std::string& text) = 0;
  virtual void warn(const std::string& text) = 0;
  /// Records the version of a file that the source has opened. A process that opens the source again for the
  /// same stream must find the same versions. The fingerprint cannot ensure that, since it covers only parts
  /// of a large file.
  virtual void opened_file(const std::string& /*path*/, std::uint64_t /*version*/) {}
  /// Is told of each source once it is open. An inner source comes before the one that contains it, so the
  /// last one is the queue's own, which lives as long as the queue.
  virtual void opened_source(Source& /*source*/) {}
  /// Returns the queue's timeout, which is how long the user will wait for something that makes no progress.
  [[nodiscard]] virtual common::Seconds timeout() const { return common::Seconds(300); }
  /// Returns whether bad samples are to be replaced, as they are under on_error="skip".
  [[nodiscard]] virtual bool skips_bad_samples() const { return false; }
};

/// A reporter for work whose warnings the user has had already.
class SilentReporter final : public Reporter {
 public:
  explicit SilentReporter(bool skips = false) : skips_(skips) {}

  void progress(const std::string& /*text*/) override {}
  void warn(const std::string& /*text*/) override {}
  [[nodiscard]] bool skips_bad_samples() const override { return skips_; }

 private:
  bool skips_;
};

}  // namespace stoker::daemon
