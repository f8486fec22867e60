#include "common/limits.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "common/fd.hpp"

namespace stoker::common {
namespace {

struct Rlimit {
  int resource;
  const char* name;
};

/// The lists in proto::Limits have this order.
constexpr std::array<Rlimit, 16> kRlimits{{{RLIMIT_CPU, "ulimit -t"},
                                           {RLIMIT_FSIZE, "ulimit -f"},
                                           {RLIMIT_DATA, "ulimit -d"},
                                           {RLIMIT_STACK, "ulimit -s"},
                                           {RLIMIT_CORE, "ulimit -c"},
                                           {RLIMIT_RSS, "ulimit -m"},
                                           {RLIMIT_NPROC, "ulimit -u"},
                                           {RLIMIT_NOFILE, "ulimit -n"},
                                           {RLIMIT_MEMLOCK, "ulimit -l"},
                                           {RLIMIT_AS, "ulimit -v"},
                                           {RLIMIT_LOCKS, "ulimit -x"},
                                           {RLIMIT_SIGPENDING, "ulimit -i"},
                                           {RLIMIT_MSGQUEUE, "ulimit -q"},
                                           {RLIMIT_NICE, "ulimit -e"},
                                           {RLIMIT_RTPRIO, "ulimit -r"},
                                           {RLIMIT_RTTIME, "ulimit -R"}}};

constexpr const char* kOomScoreFile = "/proc/self/oom_score_adj";
/// IOPRIO_WHO_PROCESS, which glibc does not define.
constexpr int kIoPriorityOfProcess = 1;
/// The number of words in a mask for the most NUMA nodes that Linux is built with.
constexpr std::size_t kNodeWords = 16;

std::size_t rlimits_in(const proto::Limits& limits) {
  return std::min({kRlimits.size(), limits.soft.size(), limits.hard.size()});
}

rlimit get_rlimit(std::size_t index) {
  rlimit limit{};
  ::getrlimit(kRlimits.at(index).resource, &limit);
  return limit;
}

/// Sets a limit and returns what was set. If the hard limit cannot be raised that far, it stays as it is and
/// caps the soft limit.
rlimit set_rlimit(std::size_t index, rlimit limit) {
  if (::setrlimit(kRlimits.at(index).resource, &limit) == 0) return limit;
  limit.rlim_max = get_rlimit(index).rlim_max;
  limit.rlim_cur = std::min(limit.rlim_cur, limit.rlim_max);
  ::setrlimit(kRlimits.at(index).resource, &limit);
  return limit;
}

bool set_nice(int nice) { return ::setpriority(PRIO_PROCESS, 0, nice) == 0; }

bool set_scheduling(int policy, int priority) {
  sched_param parameters{};
  parameters.sched_priority = priority;
  return ::sched_setscheduler(0, policy, &parameters) == 0;
}

bool set_io_priority(int priority) {
  return ::syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, priority) == 0;
}

bool set_oom_score_adj(int adjustment) {
  const Fd file = open_file(kOomScoreFile, O_WRONLY);
  return file && write_all(file.get(), std::to_string(adjustment));
}

/// Reads the umask from /proc. umask(2) cannot read the mask without changing it, which could affect another
/// thread.
std::uint32_t read_umask() {
  constexpr std::string_view kLabel = "\nUmask:";
  const std::string status = read_file("/proc/self/status").value_or("");
  const std::size_t at = status.find(kLabel);
  if (at == std::string::npos) return S_IWGRP | S_IWOTH;
  return static_cast<std::uint32_t>(std::strtoul(&status[at + kLabel.size()], nullptr, 8));
}

void read_scheduling(proto::Limits& limits) {
  sched_param parameters{};
  ::sched_getparam(0, &parameters);
  const int policy = std::max(::sched_getscheduler(0), SCHED_OTHER);
  limits.nice = ::getpriority(PRIO_PROCESS, 0);
  limits.scheduling_policy = policy & ~SCHED_RESET_ON_FORK;
  limits.scheduling_priority = parameters.sched_priority;
  if ((policy & SCHED_RESET_ON_FORK) == 0) return;
  // With that flag, a thread's children do not inherit privileged priorities.
  limits.nice = std::max(limits.nice, 0);
  limits.scheduling_priority = 0;
  if (limits.scheduling_policy != SCHED_BATCH && limits.scheduling_policy != SCHED_IDLE)
    limits.scheduling_policy = SCHED_OTHER;
}

/// Returns whether a child could be given the wanted policy. A real-time policy needs privilege, and so does
/// leaving SCHED_IDLE, so in those cases it tries the change on this process.
bool loosen_scheduling(const proto::Limits& own, const proto::Limits& wanted) {
  const bool leaves_idle = own.scheduling_policy == SCHED_IDLE && wanted.scheduling_policy != SCHED_IDLE;
  if (!leaves_idle && wanted.scheduling_priority <= own.scheduling_priority) return true;
  if (!set_scheduling(wanted.scheduling_policy, wanted.scheduling_priority)) return false;
  return set_scheduling(leaves_idle ? SCHED_OTHER : own.scheduling_policy, own.scheduling_priority);
}

}  // namespace

proto::Limits inherited_limits() {
  proto::Limits limits;
  for (std::size_t index = 0; index < kRlimits.size(); ++index) {
    const rlimit limit = get_rlimit(index);
    limits.soft.push_back(limit.rlim_cur);
    limits.hard.push_back(limit.rlim_max);
  }
  read_scheduling(limits);
  limits.io_priority =
      static_cast<std::int32_t>(std::max(::syscall(SYS_ioprio_get, kIoPriorityOfProcess, 0), 0L));
  limits.oom_score_adj =
      static_cast<std::int32_t>(std::strtol(read_file(kOomScoreFile).value_or("").c_str(), nullptr, 10));
  limits.umask = read_umask();
  limits.memory_nodes.resize(kNodeWords);
  ::syscall(SYS_get_mempolicy, &limits.memory_policy, limits.memory_nodes.data(),
            kNodeWords * sizeof(std::uint64_t) * CHAR_BIT, nullptr, 0);
  return limits;
}

std::vector<DeniedLimit> loosen_limits(const proto::Limits& wanted) {
  const proto::Limits own = inherited_limits();
  std::vector<DeniedLimit> denied;
  // The rlimits go first, since some of them decide which priorities are allowed.
  for (std::size_t index = 0; index < rlimits_in(wanted); ++index) {
    const rlimit now = set_rlimit(index, {std::max(own.soft[index], wanted.soft[index]),
                                          std::max(own.hard[index], wanted.hard[index])});
    if (now.rlim_max < wanted.hard[index])
      denied.push_back({kRlimits.at(index).name, now.rlim_max < wanted.soft[index]});
  }
  if (wanted.nice < own.nice && !set_nice(wanted.nice)) denied.push_back({"nice"});
  if (!loosen_scheduling(own, wanted)) denied.push_back({"scheduling policy"});
  if (wanted.io_priority != own.io_priority &&
      !(set_io_priority(wanted.io_priority) && set_io_priority(own.io_priority)))
    denied.push_back({"ionice"});
  // This does not count as a restriction, since systemd gives every user service a higher score than the
  // user's shell has.
  if (wanted.oom_score_adj < own.oom_score_adj && !set_oom_score_adj(wanted.oom_score_adj))
    denied.push_back({"oom_score_adj", false});
  return denied;
}

void allow_many_descriptors() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void apply_limits(const proto::Limits& limits) {
  ::umask(limits.umask);
  set_oom_score_adj(limits.oom_score_adj);
  set_io_priority(limits.io_priority);
  // The kernel takes one more than the number of bits in the mask.
  ::syscall(SYS_set_mempolicy, limits.memory_policy, limits.memory_nodes.data(),
            limits.memory_nodes.size() * sizeof(std::uint64_t) * CHAR_BIT + 1);
  set_nice(limits.nice);
  set_scheduling(limits.scheduling_policy, limits.scheduling_priority);
  for (std::size_t index = 0; index < rlimits_in(limits); ++index)
    set_rlimit(index, {limits.soft[index], limits.hard[index]});
}

}  // namespace stoker::common
