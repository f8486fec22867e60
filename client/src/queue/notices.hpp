#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "common/clock.hpp"

namespace stoker::client {

/// Holds warnings until a hook has shown them, since the hook may throw first.
class PendingWarnings {
 public:
  void add(std::string text) { pending_.push_back({std::move(text)}); }
  /// Passes each to `warn`. One that it throws on is kept for the next call, but only once, so that a hook
  /// which always throws does not block the stream.
  void flush(const std::function<void(const std::string&)>& warn);

 private:
  struct Pending {
    std::string text;
    int tries = 0;
  };

  std::deque<Pending> pending_;
};

/// Picks out the long steps of an open. A step is known by the first word of its reports, such as "scanning".
class LongSteps {
 public:
  /// Whether the report's step has taken a second so far. `elapsed` is the time since the last report.
  bool is_long(const std::string& report, common::Seconds elapsed);

 private:
  std::string last_step_;
  std::map<std::string, common::Seconds> spent_;
};

/// Shows on standard error how a long open is going: on a terminal as one line that changes and then
/// goes, and elsewhere as a line now and then. A quick open shows nothing.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void show(const std::string& text);
  void clear();

 private:
  bool terminal_;
  bool shown_ = false;
  common::Clock::time_point due_;
};

}  // namespace stoker::client
