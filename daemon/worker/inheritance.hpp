#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace stoker::daemon {

/// Where a template finds its socket to the supervisor.
inline constexpr int kControlFd = 3;
/// Where a Python template finds its pickled job.
inline constexpr int kJobFd = 4;
/// Where a Python template or worker finds the record of the modules that its queue has imported.
inline constexpr int kModulesFd = 5;
/// Where a Python template or worker dumps its stack. It is the last of these descriptors.
inline constexpr int kStackFd = 6;

/// Makes a Python template or worker dump its stack. It is a real-time signal, which datasets leave alone.
inline int stack_signal() { return SIGRTMIN + 3; }

/// Arguments or an environment, as exec takes them. The strings must outlive the result.
inline std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

}  // namespace stoker::daemon
