#pragma once

#include <functional>
#include <string>

namespace stoker::client {

void print_warning(const std::string& text);

/// How the program around the client takes part in its waits.
struct Hooks {
  /// Called between the slices of a long wait. It may throw, to abandon the wait.
  std::function<void()> on_wait = [] {};
  std::function<void(const std::string&)> warn = print_warning;
};

}  // namespace stoker::client
