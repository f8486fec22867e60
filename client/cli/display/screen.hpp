#pragma once

#include <termios.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/fd.hpp"

namespace stoker::cli {

/// Takes over the terminal on standard output, and restores it at the end and while the process is suspended.
/// It blocks the signals that would end or stop the process, and handles them in wait().
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] static int rows();
  /// Replaces what the screen shows. The lines must fit.
  static void draw(const std::vector<std::string>& lines);
  /// Waits that long, or until the screen must be drawn again. Returns false once the user quits.
  bool wait(common::Seconds time);

 private:
  void enter();
  void leave() const;
  void suspend();

  sigset_t blocked_before_{};
  common::Fd signals_;
  std::optional<termios> saved_modes_;  ///< The earlier settings of standard input, if it is a terminal.
};

}  // namespace stoker::cli
