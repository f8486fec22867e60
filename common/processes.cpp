#include "common/processes.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <iterator>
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

std::vector<int> threads_of(int pid) { return ids_in(proto::concat("/proc/", pid, "/task")); }

/// Returns the fields of /proc/PID/stat from the state on, or none if the process no longer exists.
std::istringstream stat_fields(int pid) {
  // They follow the process's name, which is in parentheses and may itself contain any character.
  const std::string line = read_file(proto::concat("/proc/", pid, "/stat")).value_or("");
  return std::istringstream(line.substr(line.rfind(')') + 1));
}

/// Returns a field of /proc/PID/stat, by its number in proc(5), or nothing if the process no longer exists.
std::optional<std::uint64_t> stat_number(int pid, int number) {
  constexpr int kStateField = 3;
  std::istringstream fields = stat_fields(pid);
  std::string field;
  for (int current = kStateField; current <= number; ++current) fields >> field;
  return fields ? proto::whole_number<std::uint64_t>(field) : std::nullopt;
}

/// Returns whether the thread is in a futex wait that is private to its process and has no timeout.
bool in_endless_private_wait(int pid, int thread) {
  std::istringstream call(read_file(proto::concat("/proc/", pid, "/task/", thread, "/syscall")).value_or(""));
  long number = 0;
  std::uint64_t address = 0;
  std::uint64_t operation = 0;
  std::uint64_t value = 0;
  std::uint64_t timeout = 0;
  call >> number >> std::hex >> address >> operation >> value >> timeout;
  const int command = static_cast<int>(operation) & ~FUTEX_CLOCK_REALTIME;
  return call && number == SYS_futex && timeout == 0 &&
         (command == FUTEX_WAIT_PRIVATE || command == FUTEX_WAIT_BITSET_PRIVATE);
}

std::uint64_t bytes_moved(int pid) {
  const std::string io = read_file(proto::concat("/proc/", pid, "/io")).value_or("");
  return number_after(io, "rchar:").value_or(0) + number_after(io, "write_bytes:").value_or(0);
}

std::uint64_t page_faults(int pid) {
  constexpr int kMinorFaultsField = 10;
  constexpr int kMajorFaultsField = 12;
  return stat_number(pid, kMinorFaultsField).value_or(0) + stat_number(pid, kMajorFaultsField).value_or(0);
}

}  // namespace

std::vector<int> all_pids() { return ids_in("/proc"); }

std::size_t thread_count(int pid) { return threads_of(pid).size(); }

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

std::optional<int> wait_status(int pid) {
  constexpr int kExitCodeField = 52;
  const auto status = stat_number(pid, kExitCodeField);
  return status ? std::optional(static_cast<int>(*status)) : std::nullopt;
}

bool DeadlockWatch::look(int pid) {
  if (!in_endless_private_wait(pid, pid)) return false;
  std::string switches;
  for (const int thread : threads_of(pid)) {
    const std::string status =
        read_file(proto::concat("/proc/", pid, "/task/", thread, "/status")).value_or("");
    if (thread != pid && status.starts_with(proto::concat("Name:\t", kSamplerThreadName))) continue;
    const std::size_t counts = status.find("voluntary_ctxt_switches");
    if (counts == std::string::npos || !in_endless_private_wait(pid, thread)) return false;
    switches += status.substr(counts, status.find('\n', counts) - counts);
  }
  return std::exchange(switches_, switches) == switches;
}

void become_background_thread(const char* name) {
  sigset_t all;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  ::pthread_setname_np(::pthread_self(), name);
}

std::vector<int> children_of(int pid) {
  std::istringstream pids(read_file(proto::concat("/proc/", pid, "/task/", pid, "/children")).value_or(""));
  return {std::istream_iterator<int>(pids), {}};
}

std::vector<int> open_descriptors() {
  std::vector<int> fds = ids_in("/proc/self/fd");
  // The list includes the descriptor through which it was read.
  std::erase_if(fds, [](int fd) { return ::fcntl(fd, F_GETFD) < 0; });
  return fds;
}

std::vector<AddressRange> mappings_of(std::span<const std::string_view> prefixes) {
  std::vector<AddressRange> found;
  std::istringstream lines(read_file("/proc/self/maps").value_or(""));
  for (std::string line; std::getline(lines, line);) {
    const std::string_view path = std::string_view(line).substr(std::min(line.find('/'), line.size()));
    if (std::ranges::none_of(prefixes, [&](std::string_view prefix) { return path.starts_with(prefix); }))
      continue;
    AddressRange& range = found.emplace_back();
    char dash = '\0';
    std::istringstream(line) >> std::hex >> range.begin >> dash >> range.end;
  }
  return found;
}

GroupUsage group_usage(int group) {
  GroupUsage usage;
  for (const int pid : all_pids()) {
    if (::getpgid(pid) != group) continue;
    usage.bytes += bytes_moved(pid);
    usage.page_faults += page_faults(pid);
    usage.cpu_seconds += cpu_seconds(pid);
    for (const int thread : threads_of(pid)) {
      const char state = process_state(thread);
      usage.busy = usage.busy || state == 'R' || state == 'D';
    }
  }
  return usage;
}

}  // namespace stoker::common
