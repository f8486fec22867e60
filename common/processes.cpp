#include "common/processes.hpp"

#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <sstream>

#include "common/fd.hpp"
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

std::uint64_t bytes_moved(int pid) {
  std::istringstream lines(read_file(proto::concat("/proc/", pid, "/io")).value_or(""));
  std::uint64_t total = 0;
  std::string label;
  for (std::uint64_t bytes = 0; lines >> label >> bytes;) {
    if (label == "rchar:" || label == "write_bytes:") total += bytes;
  }
  return total;
}

std::uint64_t page_faults(int pid) {
  // The fields follow the process's name, which is in parentheses and may itself contain any character.
  const std::string line = read_file(proto::concat("/proc/", pid, "/stat")).value_or(")");
  std::istringstream fields(line.substr(line.rfind(')') + 1));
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
  // The state follows the process's name, which is in parentheses and may itself contain any character.
  const std::string line = read_file(proto::concat("/proc/", pid, "/stat")).value_or("");
  const std::size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? '\0' : line[name_end + 2];
}

std::uint64_t private_memory(int pid) {
  constexpr std::string_view kLabel = "\nRssAnon:";
  const std::string status = read_file(proto::concat("/proc/", pid, "/status")).value_or("");
  const std::size_t at = status.find(kLabel);
  return at == std::string::npos ? 0 : std::strtoull(&status[at + kLabel.size()], nullptr, 10) * 1024;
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
