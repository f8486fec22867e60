#include "daemon/cache/stamp.hpp"

#include <algorithm>
#include <thread>

namespace stoker::daemon {

using namespace std::chrono_literals;

Stamp Stamp::at(const char* path) {
  struct stat info {};
  return ::stat(path, &info) == 0 ? of(info) : Stamp{};
}

std::chrono::nanoseconds time_to_settle(const Stamp& stamp, std::chrono::system_clock::time_point now) {
  // The kernel's file clock ticks every 10 ms at worst, and a tick may come late. A time with no fraction
  // suggests a filesystem that stores whole seconds, and FAT stores only even ones.
  constexpr auto kTick = 20ms;
  const std::chrono::nanoseconds granularity = stamp.nanoseconds == 0 ? 2s + kTick : kTick;
  // A change made now cannot repeat a time that is far off, in the past or in the future.
  const auto today = std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count();
  if (stamp.seconds < today - 3 || stamp.seconds > today + 3) return 0ns;
  const auto age = now.time_since_epoch() - std::chrono::seconds(stamp.seconds) -
                   std::chrono::nanoseconds(stamp.nanoseconds);
  return std::clamp(granularity - age, 0ns, granularity);
}

void wait_until_settled(const Stamp& stamp) {
  std::this_thread::sleep_for(time_to_settle(stamp, std::chrono::system_clock::now()));
}

}  // namespace stoker::daemon
