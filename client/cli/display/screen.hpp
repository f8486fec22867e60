#pragma once

#include <termios.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/fd.hpp"

namespace stoker::cli {

/// The whole of the terminal on standard output, which is left as it was found: at the end, and while the
/// process is suspended. It holds back the signals that would end or stop the process, for wait to handle.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  [[nodiscard]] static int rows();
  /// Replaces what it shows. The lines must fit.
  static void draw(const std::vector<std::string>& lines);
  /// Waits that long, or until it needs drawing again. Returns false once the user has asked to leave.
  bool wait(common::Seconds time);

 private:
  void enter();
  void leave() const;
  void suspend();

  sigset_t blocked_before_{};
  common::Fd signals_;
  std::optional<termios> keyboard_;  ///< As it was, where standard input is a terminal.
};

}  // namespace stoker::cli
