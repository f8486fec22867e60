#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace stoker::common {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Measures the time during which this process was running. A gap between two calls counts as `longest` at
/// most, so a deadline does not expire because the whole job was suspended.
class ObservedTime {
 public:
  explicit ObservedTime(Seconds longest) : longest_(longest) {}

  /// Returns the time since the last call, or since construction.
  Seconds advance() {
    const Clock::time_point before = std::exchange(last_, Clock::now());
    return std::min<Seconds>(last_ - before, longest_);
  }

 private:
  Seconds longest_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace stoker::common
