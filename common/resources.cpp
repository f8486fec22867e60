#include "common/resources.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <sstream>

#include "common/fd.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

namespace fs = std::filesystem;
using proto::concat;
using proto::format_bytes;

std::optional<std::uint64_t> number_in(const fs::path& file, std::string_view key = {}) {
  return number_after(read_file(file).value_or(""), key);
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* active;
  const char* inactive;
};
constexpr std::array kMemoryFiles{
    MemoryFiles{"memory.max", "memory.current", "active_file ", "inactive_file "},
    MemoryFiles{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
                "total_inactive_file "}};

}  // namespace

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view key) {
  const std::size_t line = concat("\n", text).find(concat("\n", key));
  if (line == std::string::npos) return std::nullopt;
  std::int64_t value = -1;
  if (!(std::istringstream(std::string(text.substr(line + key.size()))) >> value) || value < 0)
    return std::nullopt;
  return value;
}

std::vector<fs::path> Resources::cgroups(const std::string& controller) const {
  std::optional<fs::path> inner;
  fs::path mount = root_ / "sys/fs/cgroup";
  std::istringstream lines(read_file(root_ / "proc/self/cgroup").value_or(""));
  for (std::string id, names, path;
       std::getline(lines, id, ':') && std::getline(lines, names, ':') && std::getline(lines, path);) {
    if (names.empty()) inner = path;
    if (concat(",", names, ",").find(concat(",", controller, ",")) == std::string::npos) continue;
    inner = path;
    mount /= controller;
    break;
  }
  // The mount's root is included, because in a container it may be the process's own cgroup.
  std::vector<fs::path> directories;
  for (fs::path path = inner.value_or("").relative_path(); !path.empty(); path = path.parent_path()) {
    directories.push_back(mount / path);
  }
  directories.push_back(mount);
  return directories;
}

AvailableMemory Resources::available_memory() const {
  AvailableMemory memory{std::numeric_limits<std::uint64_t>::max(), "no known limit"};
  if (const auto available = number_in(root_ / "proc/meminfo", "MemAvailable:")) {
    const std::uint64_t total = number_in(root_ / "proc/meminfo", "MemTotal:").value_or(0);
    memory = {*available * 1024, concat("the machine's ", format_bytes(total * 1024))};
  }
  for (const fs::path& cgroup : cgroups("memory")) {
    for (const MemoryFiles& files : kMemoryFiles) {
      const auto limit = number_in(cgroup / files.limit);
      if (!limit) continue;
      const std::uint64_t usage = number_in(cgroup / files.usage).value_or(0);
      const std::uint64_t droppable = number_in(cgroup / "memory.stat", files.active).value_or(0) +
                                      number_in(cgroup / "memory.stat", files.inactive).value_or(0);
      const std::uint64_t left = *limit - std::min(*limit, usage - std::min(usage, droppable));
      if (left < memory.bytes) memory = {left, concat("the cgroup's limit of ", format_bytes(*limit))};
    }
  }
  return memory;
}

std::uint32_t Resources::usable_cpus(std::size_t affinity) const {
  std::uint64_t cpus = affinity;
  for (const fs::path& cgroup : cgroups("cpu")) {
    auto quota = number_in(cgroup / "cpu.cfs_quota_us");
    auto period = number_in(cgroup / "cpu.cfs_period_us");
    if (const auto both = read_file(cgroup / "cpu.max")) {
      quota = number_after(*both);
      period = number_after(both->substr(both->find(' ') + 1));
    }
    if (quota && period.value_or(0) > 0) cpus = std::min(cpus, (*quota + *period - 1) / *period);
  }
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(cpus, 1));
}

std::uint64_t Resources::oom_kills() const {
  for (const fs::path& cgroup : cgroups("memory")) {
    for (const char* file : {"memory.events", "memory.oom_control"}) {
      if (const auto kills = number_in(cgroup / file, "oom_kill ")) return *kills;
    }
  }
  return 0;
}

std::vector<std::uint32_t> cpu_affinity() {
  std::array<cpu_set_t, 8> sets{};
  std::vector<std::uint32_t> cpus;
  if (::sched_getaffinity(0, sizeof(sets), sets.data()) != 0) return cpus;
  for (std::uint32_t cpu = 0; cpu < sizeof(sets) * 8; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(sets), sets.data())) cpus.push_back(cpu);
  }
  return cpus;
}

void set_cpu_affinity(const std::vector<std::uint32_t>& cpus) {
  std::array<cpu_set_t, 8> sets{};
  for (const std::uint32_t cpu : cpus) CPU_SET_S(cpu, sizeof(sets), sets.data());
  ::sched_setaffinity(0, sizeof(sets), sets.data());
}

}  // namespace stoker::common
