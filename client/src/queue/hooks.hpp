#pragma once

#include <functional>
#include <string>

namespace stoker::client {

void print_warning(const std::string& text);

/// Functions by which the program takes part in the client's waits.
struct Hooks {
  /// It is called between the slices of a long wait. It may throw, to abandon the wait.
  std::function<void()> on_wait = [] {};
  std::function<void(const std::string&)> warn = print_warning;
};

}  // namespace stoker::client
