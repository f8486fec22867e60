#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/fd.hpp"

namespace stoker::daemon {

/// Runs a program and collects its standard output, without blocking, a thread or a signal handler. The
/// program has no input, and its error output is discarded.
///
/// The program and all that it starts are killed when this object is destroyed, and also when this process
/// dies.
class BackgroundProgram {
 public:
  /// The codes with which a shell says that it could not run the program.
  static constexpr int kNotExecutable = 126;
  static constexpr int kNotFound = 127;
  /// The code for a program that printed far too much, or whose whole process group was killed.
  static constexpr int kStopped = -1;

  /// The first word is looked up on the PATH of `environment`. Throws std::system_error.
  BackgroundProgram(std::vector<std::string> words, std::vector<std::string> environment);
  BackgroundProgram(const BackgroundProgram&) = delete;
  BackgroundProgram& operator=(const BackgroundProgram&) = delete;
  ~BackgroundProgram();

  /// Returns the exit code if the program has ended. Do not call it again after that.
  std::optional<int> poll();
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  int shell_ = 0;  ///< The pid of the shell that watches the program, which is also their group's id.
  common::Fd shell_socket_;
  common::Fd output_pipe_;
  std::string output_;
};

}  // namespace stoker::daemon
