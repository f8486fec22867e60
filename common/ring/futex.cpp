#include "common/ring/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace stoker::common {

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Seconds limit) {
  const std::int64_t nanoseconds = std::chrono::duration_cast<std::chrono::nanoseconds>(limit).count();
  const timespec span{.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000};
  ::syscall(SYS_futex, &word, FUTEX_WAIT, expected, &span, nullptr, 0);
}

void futex_wake(std::atomic<std::uint32_t>& word) {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace stoker::common
