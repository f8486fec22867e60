#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stoker::common {

/// Owns one file descriptor, or none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  /// Takes what a system call returned, or throws errno as "<what>: ...".
  static Fd checked(int fd, const std::string& what);
  /// A close-on-exec duplicate of a descriptor that stays the caller's.
  static Fd copy_of(int fd);

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

/// open(2) with close-on-exec, tried again when a signal interrupts it. New files get mode 0600.
/// On failure it gives none, with errno set.
Fd open_file(const char* path, int flags);

/// Closes every descriptor from `first` up. Safe between fork and exec.
void close_from(int first);

/// Writes all of it. On failure it returns false with errno set.
bool write_all(int fd, std::string_view bytes);

/// A small file, whole. On failure it gives nothing, with errno set.
std::optional<std::string> read_file(const std::string& path);

}  // namespace stoker::common
