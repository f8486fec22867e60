#include "common/fd.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/errors.hpp"

namespace stoker::common {

Fd Fd::checked(int fd, const std::string& what) {
  if (fd < 0) throw_errno(what);
  return Fd(fd);
}

Fd Fd::copy_of(int fd) { return checked(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "cannot duplicate a descriptor"); }

void Fd::reset(int fd) {
  const int saved = errno;
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = saved;
}

Fd open_file(const char* path, int flags) {
  while (true) {
    const int fd = ::open(path, flags | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd >= 0 || errno != EINTR) return Fd(fd);
  }
}

void close_from(int first) {
  if (::syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  // Kernels before 5.9 lack close_range. The loop is capped because a container may allow a billion
  // descriptors.
  const long last = std::min(::sysconf(_SC_OPEN_MAX), 65536L);
  for (int fd = first; fd < last; ++fd) ::close(fd);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::ptrdiff_t read_fully(int fd, std::uint64_t offset, std::span<char> out) {
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t count = ::pread(fd, &out[done], out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return static_cast<std::ptrdiff_t>(done);
}

std::optional<std::string> read_file(const std::string& path) {
  constexpr std::size_t kLargest = std::size_t{256} << 20U;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= kLargest) {
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  errno = EFBIG;
  return std::nullopt;
}

}  // namespace stoker::common
