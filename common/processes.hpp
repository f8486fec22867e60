#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace stoker::common {

/// Returns the ids of all the processes that /proc shows.
std::vector<int> all_pids();

/// Returns whether the process exists and is not a zombie.
bool is_alive(int pid);

/// Returns how many threads a process has. A zombie has one, and a process that no longer exists has none.
std::size_t thread_count(int pid);

/// Returns the CPU time that a process has used, or 0 if it no longer exists. Process 0 is the caller.
double cpu_seconds(int pid);

/// Returns the kernel's letter for the state of a process's main thread: R if it is running or runnable, and
/// S or D if it sleeps. Returns 0 if the process no longer exists.
char process_state(int pid);

/// Returns a process's resident memory without shared memory and mapped files, or 0 if it no longer exists.
std::uint64_t private_memory(int pid);

/// Returns the wait status of a process that has ended and has not been reaped. The caller need not be its
/// parent.
std::optional<int> wait_status(int pid);

/// The name of the thread that samples a worker's Python stack. It keeps waking, but frees no other thread.
inline constexpr const char* kSamplerThreadName = "stoker-sampler";

/// Names the calling thread, and blocks all signals in it. A request for a Python worker's stack then reaches
/// the thread that runs Python.
void become_background_thread(const char* name);

/// Finds out whether a descendant is deadlocked: every thread waits, with no timeout, for a lock that only
/// another of its threads could release.
class DeadlockWatch {
 public:
  /// The threads are not read at one instant, so this returns true only at the second look that finds them
  /// waiting, and only if they have not run in between.
  bool look(int pid);

 private:
  /// How often each thread had gone to sleep, at the last look that found them waiting.
  std::string switches_;
};

/// Returns the children of a process's main thread.
std::vector<int> children_of(int pid);

/// Returns the descriptors that this process has open.
std::vector<int> open_descriptors();

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

/// Returns where this process maps the files whose paths begin with one of the prefixes.
std::vector<AddressRange> mappings_of(std::span<const std::string_view> prefixes);

/// The resources that the processes of a process group have used so far.
struct GroupUsage {
  /// The bytes that they have read, plus the bytes that they have written to storage.
  std::uint64_t bytes = 0;
  std::uint64_t page_faults = 0;
  double cpu_seconds = 0;
  bool busy = false;  ///< Whether any of their threads is running, or waits for a CPU or for storage.
};

GroupUsage group_usage(int group);

}  // namespace stoker::common
