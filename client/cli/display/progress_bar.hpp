#pragma once

#include <cstdint>

#include "client/src/queue/notices.hpp"

namespace stoker::cli {

/// From here on, a signal that ends the program first takes a line of progress off the terminal.
void clear_progress_on_signal();

/// One line on standard error, only if that is a terminal. It goes when the bar does.
class ProgressBar {
 public:
  void show(std::uint64_t done, std::uint64_t total, std::uint64_t bad);
  /// Makes way for other output, until the next show.
  void clear() { line_.clear(); }

 private:
  client::ProgressLine line_;
  common::Clock::time_point start_ = common::Clock::now();
  common::Clock::time_point due_{};
};

}  // namespace stoker::cli
