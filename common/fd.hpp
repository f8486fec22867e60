#pragma once

#include <cstdint>
#include <optional>
#include <span>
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

  /// Takes ownership of the result of a system call. If that is negative, it calls throw_errno(what).
  static Fd checked(int fd, const std::string& what);
  /// Returns a close-on-exec duplicate. The caller still owns `fd`.
  static Fd copy_of(int fd);

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

/// Calls open(2) with close-on-exec, and retries if a signal interrupts it. A new file gets mode 0600. On
/// failure it returns an empty Fd with errno set.
Fd open_file(const char* path, int flags);

/// Closes every descriptor from `first` up. It is safe to call between fork and exec.
void close_from(int first);

/// Writes all the bytes. On failure it returns false with errno set.
bool write_all(int fd, std::string_view bytes);

/// Reads at an offset. Returns the number of bytes, which is less than asked for only at the end of the file,
/// or -1 with errno set.
std::ptrdiff_t read_fully(int fd, std::uint64_t offset, std::span<char> out);

/// Returns the contents of a file of at most 256 MiB. On failure it returns nothing, with errno set.
std::optional<std::string> read_file(const std::string& path);

}  // namespace stoker::common
