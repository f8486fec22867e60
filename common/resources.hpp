#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace stoker::common {

struct MemoryRoom {
  std::uint64_t bytes = 0;
  std::string bound;  ///< What sets it: "the cgroup's limit of 4.0 GiB".
};

/// What the kernel lets this process use. It reads cgroups of either version, up to their root.
class Resources {
 public:
  /// `root` stands for "/", so that tests can lay out /proc and /sys as other machines have them.
  explicit Resources(std::filesystem::path root = "/") : root_(std::move(root)) {}

  /// The memory that can still be taken, counting file pages that the kernel would drop.
  [[nodiscard]] MemoryRoom memory_room() const;
  /// The lower of `affinity` and the CPU quota, which is rounded up.
  [[nodiscard]] std::uint32_t usable_cpus(std::size_t affinity) const;
  /// How many processes of this cgroup the OOM killer has taken.
  [[nodiscard]] std::uint64_t oom_kills() const;

 private:
  /// The directories of this process's cgroup and its ancestors, innermost first.
  [[nodiscard]] std::vector<std::filesystem::path> cgroups(const std::string& controller) const;

  std::filesystem::path root_;
};

/// The CPUs that this thread may run on.
std::vector<std::uint32_t> cpu_affinity();

/// The CPU time that a process has used, or 0 if it has gone. Process 0 is this one.
double cpu_seconds(int pid);

/// The kernel's letter for a process's main thread: R if it runs or could, S or D if it sleeps; or 0 if it
/// has gone.
char process_state(int pid);

/// A process's resident memory, less shared memory and mapped files; or 0 if it has gone.
std::uint64_t private_memory(int pid);

}  // namespace stoker::common
