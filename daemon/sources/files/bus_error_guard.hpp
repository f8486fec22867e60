#pragma once

#include <atomic>
#include <string_view>

namespace stoker::daemon {

/// Keeps a process alive when it reads a mapping whose file was truncated, or whose disk has failed. The
/// kernel answers such a read with SIGBUS. The guard then replaces the whole mapping with zeros and counts as
/// tripped, so that the reader can raise an error that names the file.
class BusErrorGuard {
 public:
  /// `mapping` must be the whole of a read-only mapping, and must outlive the guard.
  explicit BusErrorGuard(std::string_view mapping);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  [[nodiscard]] bool tripped() const { return tripped_; }

  /// Installs the guards' handler ahead of any that was set since, such as Python's faulthandler. That
  /// handler still gets every SIGBUS that no guard covers.
  static void install_handler();

 private:
  const char* start_;
  std::atomic<bool> tripped_ = false;
};

}  // namespace stoker::daemon
