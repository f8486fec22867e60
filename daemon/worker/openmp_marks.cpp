#include "daemon/worker/openmp_marks.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace stoker::daemon {

void remove_openmp_mark(int pid) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/dev/shm/__KMP_REGISTERED_LIB_%d_%d", pid,
                static_cast<int>(::getuid()));
  ::unlink(path.data());
}

void remove_openmp_marks_at_forks() {
  ::pthread_atfork(nullptr, nullptr, [] { remove_openmp_mark(::getpid()); });
}

}  // namespace stoker::daemon
