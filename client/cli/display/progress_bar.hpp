#pragma once

#include <cstdint>

#include "client/src/queue/notices.hpp"

namespace stoker::cli {

/// Makes the signals that end the program erase the line of progress first.
void clear_progress_on_signal();

/// Shows progress in one line on standard error, if that is a terminal. The destructor erases the line.
class ProgressBar {
 public:
  void show(std::uint64_t done, std::uint64_t total, std::uint64_t bad);
  /// Erases the line until the next show(), so that other output can be printed.
  void clear() { line_.clear(); }

 private:
  client::ProgressLine line_;
  common::Clock::time_point start_ = common::Clock::now();
  common::Clock::time_point due_{};
};

}  // namespace stoker::cli
