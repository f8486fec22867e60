#include "common/processes.hpp"

#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "common/fd.hpp"
#include "common/resources.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

/// The entries of a directory of /proc whose names are numbers. Its process may end meanwhile.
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
  // The name before these fields may hold any character.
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

bool is_alive(int pid) {
  const char state = process_state(pid);
  return state != '\0' && state != 'Z' && state != 'X';
}

Usage group_usage(int group) {
  Usage usage;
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
