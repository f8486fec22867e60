#include "daemon/worker/openmp_marks.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "common/processes.hpp"
#include "proto/ascii.hpp"

namespace stoker::daemon {

void remove_openmp_mark(int pid) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/dev/shm/__KMP_REGISTERED_LIB_%d_%d", pid,
                static_cast<int>(::getuid()));
  ::unlink(path.data());
}

void remove_stale_openmp_marks() {
  constexpr std::string_view kPrefix = "__KMP_REGISTERED_LIB_";
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm", ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    const auto pid = proto::whole_number<int>(name.substr(kPrefix.size(), name.rfind('_') - kPrefix.size()));
    if (pid && !common::is_alive(*pid)) remove_openmp_mark(*pid);
  }
}

void remove_openmp_marks_at_forks() {
  ::pthread_atfork(nullptr, nullptr, [] { remove_openmp_mark(::getpid()); });
}

}  // namespace stoker::daemon
