#include "common/processes.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <sstream>

#include "common/fd.hpp"
#include "common/resources.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

/// Returns the numeric entries of a directory in /proc. Errors are ignored, since the process may exit
/// meanwhile.
std::vector<int> ids_in(const std::string& directory) {
  std::vector<int> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    if (const auto id = proto::whole_number<int>(entry->path().filename().string())) ids.push_back(*id);
  }
  return ids;
}

/// Returns the fields of /proc/PID/stat from the state on, or none if the process no longer exists.
std::istringstream stat_fields(int pid) {
  // They follow the process's name, which is in parentheses and may itself contain any character.
  const std::string line = read_file(proto::concat("/proc/", pid, "/stat")).value_or("");
  return std::istringstream(line.substr(line.rfind(')') + 1));
}

std::uint64_t bytes_moved(int pid) {
  const std::string io = read_file(proto::concat("/proc/", pid, "/io")).value_or("");
  return number_after(io, "rchar:").value_or(0) + number_after(io, "write_bytes:").value_or(0);
}

std::uint64_t page_faults(int pid) {
  std::istringstream fields = stat_fields(pid);
  constexpr int kFieldsBefore = 7;
  std::string skipped;
  for (int field = 0; field < kFieldsBefore; ++field) fields >> skipped;
  std::uint64_t minor = 0;
  std::uint64_t major = 0;
  fields >> minor >> skipped >> major;
  return minor + major;
}

}  // namespace

std::vector<int> all_pids() { return ids_in("/proc"); }

double cpu_seconds(int pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return 0;
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

char process_state(int pid) {
  char state = '\0';
  stat_fields(pid) >> state;
  return state;
}

std::uint64_t private_memory(int pid) {
  const std::string status = read_file(proto::concat("/proc/", pid, "/status")).value_or("");
  return number_after(status, "RssAnon:").value_or(0) * 1024;
}

bool is_alive(int pid) {
  const char state = process_state(pid);
  return state != '\0' && state != 'Z' && state != 'X';
}

GroupUsage group_usage(int group) {
  GroupUsage usage;
  for (const int pid : all_pids()) {
    if (::getpgid(pid) != group) continue;
    usage.bytes += bytes_moved(pid);
    usage.page_faults += page_faults(pid);
    usage.cpu_seconds += cpu_seconds(pid);
    for (const int thread : ids_in(proto::concat("/proc/", pid, "/task"))) {
      const char state = process_state(thread);
      usage.busy = usage.busy || state == 'R' || state == 'D';
    }
  }
  return usage;
}

}  // namespace stoker::common
