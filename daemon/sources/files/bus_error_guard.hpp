#pragma once

#include <atomic>
#include <string_view>

namespace stoker::daemon {

/// Keeps a process alive that reads a mapping whose file was truncated, or whose disk has failed. The kernel
/// answers such a read with SIGBUS. While the guard lives, the whole mapping then turns into zeros instead,
/// and the guard is tripped, so that whoever read it can raise an error that names the file.
class BusErrorGuard {
 public:
  /// `mapping` is all of a read-only mapping, and must outlive the guard.
  explicit BusErrorGuard(std::string_view mapping);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  [[nodiscard]] bool tripped() const { return tripped_; }

  /// Puts the guards' handler ahead of one that was set since, such as Python's faulthandler. That one still
  /// gets every SIGBUS that no guard covers.
  static void install_handler();

 private:
  const char* start_;
  std::atomic<bool> tripped_ = false;
};

}  // namespace stoker::daemon
