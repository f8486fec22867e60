#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::common {

/// Finds the first line of a kernel file's text that starts with `key`, and returns the number after the key.
/// Returns nothing if there is no such line, or for "max" and "-1", which mean that there is no limit.
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key = {});

struct AvailableMemory {
  std::uint64_t bytes = 0;
  std::string limited_by;  ///< Names the limit, as in "the cgroup's limit of 4.0 GiB".
};

/// Reports the memory and the CPUs that the kernel lets this process use. It reads the process's cgroup and
/// all its ancestors, under either version of cgroups.
class Resources {
 public:
  /// `root` stands for "/", so that tests can lay out /proc and /sys as other machines have them.
  explicit Resources(std::filesystem::path root = "/") : root_(std::move(root)) {}

  /// Returns the memory that can still be allocated. File pages that the kernel can drop count as available.
  [[nodiscard]] AvailableMemory available_memory() const;
  /// Returns the lower of `affinity` and the cgroup's CPU quota, which is rounded up.
  [[nodiscard]] std::uint32_t usable_cpus(std::size_t affinity) const;
  /// Returns how many processes of this cgroup the OOM killer has killed.
  [[nodiscard]] std::uint64_t oom_kills() const;

 private:
  /// Returns the directories of this process's cgroup and its ancestors, innermost first.
  [[nodiscard]] std::vector<std::filesystem::path> cgroups(const std::string& controller) const;

  std::filesystem::path root_;
};

/// Returns the CPUs that this thread may run on.
std::vector<std::uint32_t> cpu_affinity();
/// Lets this thread run on those CPUs. If its cpuset has none of them, it keeps its affinity.
void set_cpu_affinity(const std::vector<std::uint32_t>& cpus);

}  // namespace stoker::common
