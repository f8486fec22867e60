#pragma once

#include <cstdint>
#include <vector>

namespace stoker::common {

/// The ids of all the processes that /proc shows.
std::vector<int> all_pids();

/// Whether the process exists, and is not a zombie.
bool is_alive(int pid);

/// What the processes of a group have done so far.
struct Usage {
  std::uint64_t bytes = 0;  ///< Those that they have read, and those that they have written to storage.
  std::uint64_t page_faults = 0;
  double cpu_seconds = 0;
  bool busy = false;  ///< Whether any of their threads is running, or waits for a CPU or for storage.
};

Usage group_usage(int group);

}  // namespace stoker::common
