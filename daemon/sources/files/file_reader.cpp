#include "daemon/sources/files/file_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/errors.hpp"
#include "common/fd.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

[[noreturn]] void fail_to(std::string_view verb) {
  throw common::BadSample(
      proto::concat("cannot ", verb, " the file: ", std::generic_category().message(errno)));
}

void check_size(std::size_t size) {
  if (size <= FileReader::kLargest) return;
  throw common::BadSample("the file is larger than the limit of " +
                          proto::format_bytes(FileReader::kLargest));
}

}  // namespace

void FileReader::start_reading(const char* path) {
  // The file's type is checked first, because even opening a FIFO or a device has side effects.
  struct stat info {};
  if (::stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return;
  const common::Fd file = common::open_file(path, O_RDONLY | O_NONBLOCK);
  if (file) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_WILLNEED);
}

common::Fd FileReader::open_in_place(const char* path) {
  if (observer_) observer_(path);
  common::Fd file = common::open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) fail_to("open");
  return file;
}

std::span<const std::byte> FileReader::read(const char* path) {
  if (observer_) observer_(path);
  const common::Fd file = common::open_file(path, O_RDONLY);
  struct stat info {};
  if (!file || ::fstat(file.get(), &info) != 0) fail_to("open");
  // Knowing the size saves the extra read that finds the end. On some filesystems, a short read does not
  // prove that the file has ended.
  const std::size_t expected = S_ISREG(info.st_mode) ? static_cast<std::size_t>(info.st_size) : 0;
  check_size(expected);
  reserve(expected, 0);
  std::size_t size = 0;
  while (expected == 0 || size < expected) {
    reserve(size + 1, size);
    const ssize_t count =
        ::read(file.get(), buffer_.get() + size, (expected > 0 ? expected : capacity_) - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to("read");
    if (count > 0) size += static_cast<std::size_t>(count);
    check_size(size);
  }
  return {buffer_.get(), size};
}

void FileReader::reserve(std::size_t size, std::size_t kept) {
  constexpr std::size_t kSmallest = std::size_t{256} << 10U;
  if (size <= capacity_) return;
  const std::size_t capacity = std::clamp(2 * size, kSmallest, kLargest + 1);
  auto buffer = std::make_unique_for_overwrite<std::byte[]>(capacity);
  std::copy_n(buffer_.get(), kept, buffer.get());
  buffer_ = std::move(buffer);
  capacity_ = capacity;
}

}  // namespace stoker::daemon
