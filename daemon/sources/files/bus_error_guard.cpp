#include "daemon/sources/files/bus_error_guard.hpp"

#include <sys/mman.h>

#include <csignal>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

namespace stoker::daemon {
namespace {

struct GuardedRange {
  std::string_view mapping;
  std::atomic<bool>* tripped;
};

/// The signal handler can safely take the lock, because no thread reads a guarded mapping while it holds the
/// lock.
struct GuardedRanges {
  std::mutex lock;
  std::map<const char*, GuardedRange, std::greater<>> by_start;
  struct sigaction next_handler {};
};

GuardedRanges& guarded_ranges() {
  static GuardedRanges ranges;
  return ranges;
}

/// Returns whether a guard covers the address.
bool replace_with_zeros(const char* address) {
  GuardedRanges& ranges = guarded_ranges();
  const std::scoped_lock held(ranges.lock);
  const auto found = ranges.by_start.lower_bound(address);
  if (found == ranges.by_start.end()) return false;
  const auto [mapping, tripped] = found->second;
  if (std::greater_equal<>()(address, mapping.data() + mapping.size())) return false;
  *tripped = true;
  return ::mmap(const_cast<char*>(mapping.data()), mapping.size(), PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool from_kernel = info->si_code > 0;
  if (from_kernel && replace_with_zeros(static_cast<const char*>(info->si_addr))) return;
  // The next handler may pass the signal back here, and then the default action must end the process.
  const struct sigaction next = std::exchange(guarded_ranges().next_handler, {});
  ::sigaction(signal, &next, nullptr);
  static_cast<void>(::raise(signal));
}

}  // namespace

BusErrorGuard::BusErrorGuard(std::string_view mapping) : start_(mapping.data()) {
  install_handler();
  const std::scoped_lock held(guarded_ranges().lock);
  guarded_ranges().by_start[start_] = {mapping, &tripped_};
}

BusErrorGuard::~BusErrorGuard() {
  const std::scoped_lock held(guarded_ranges().lock);
  guarded_ranges().by_start.erase(start_);
}

void BusErrorGuard::install_handler() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  struct sigaction before {};
  const std::scoped_lock held(guarded_ranges().lock);
  ::sigaction(SIGBUS, &action, &before);
  if (before.sa_sigaction != on_bus_error) guarded_ranges().next_handler = before;
}

}  // namespace stoker::daemon
