#include "daemon/sources/files/file_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <vector>

#include "common/fd.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Hashing this much adds about 20 ms to an open.
constexpr std::uint64_t kMaxHashedBytes = std::uint64_t{64} << 20U;
constexpr unsigned kMaxTouchesInARow = 100;

/// A process opens only one dataset, so the allowance is never refunded.
bool may_hash(std::uint64_t size) {
  static std::atomic<std::uint64_t> hashed = 0;
  if (hashed + size > kMaxHashedBytes) return false;
  hashed += size;
  return true;
}

/// Returns nothing if `size` bytes cannot be read.
std::optional<std::uint64_t> hash_file(int fd, std::uint64_t size) {
  Hasher hasher;
  std::vector<char> buffer(std::min<std::uint64_t>(size, std::uint64_t{1} << 18U));
  for (std::uint64_t done = 0; done < size; done += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - done));
    if (common::read_fully(fd, done, buffer) != std::ssize(buffer)) return std::nullopt;
    hasher.add({buffer.data(), buffer.size()});
  }
  return hasher.value();
}

/// Inodes are not compared, because some FUSE filesystems give a file a new number once the kernel has
/// forgotten it.
bool is_same_time(const Stamp& left, const Stamp& right) {
  return left.seconds == right.seconds && left.nanoseconds == right.nanoseconds;
}

}  // namespace

FileChanged::FileChanged(std::string_view path, std::string_view how)
    : BadSpec(
          concat(path, " has ", how,
                 " since it was opened: open the loader again, and leave its files alone while it runs")) {}

FileChanged FileChanged::gone(std::string_view path) {
  const std::string why = std::generic_category().message(errno);
  return {path, concat("become unreadable (", why, ")")};
}

FileWatch::FileWatch(const std::string& path, const struct stat& info)
    : size_(static_cast<std::uint64_t>(info.st_size)),
      modified_(Stamp::of(info)),
      status_changed_(Stamp::of_status_change(info)) {
  wait_until_settled(modified_);
  if (may_hash(size_)) hash_ = hash_file(common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK).get(), size_);
}

bool FileWatch::untouched(const struct stat& info) const {
  return has_same_times(info) && !recheck_until_ && touches_in_a_row_ == 0;
}

bool FileWatch::confirm(int fd, const std::string& path) {
  struct stat info {};
  if (::fstat(fd, &info) != 0) throw FileChanged::gone(path);
  if (has_same_times(info)) {
    if (recheck_until_) {
      const bool over = common::Clock::now() > *recheck_until_;
      check_contents(fd, info, path);
      if (over) recheck_until_.reset();
    }
    touches_in_a_row_ = 0;
    return true;
  }
  check_contents(fd, info, path);
  if (++touches_in_a_row_ > kMaxTouchesInARow) throw FileChanged(path, "been touched without pause");
  modified_ = Stamp::of(info);
  status_changed_ = Stamp::of_status_change(info);
  if (hash_) {
    recheck_until_ = common::Clock::now() + std::chrono::milliseconds(500) +
                     time_to_settle(status_changed_, std::chrono::system_clock::now());
  }
  return false;
}

std::uint64_t FileWatch::version() const {
  if (hash_) return *hash_;
  return hash(
      bytes_of(std::array{static_cast<std::int64_t>(size_), modified_.seconds, modified_.nanoseconds}));
}

bool FileWatch::has_same_times(const struct stat& info) const {
  return static_cast<std::uint64_t>(info.st_size) == size_ && is_same_time(Stamp::of(info), modified_) &&
         is_same_time(Stamp::of_status_change(info), status_changed_);
}

void FileWatch::check_contents(int fd, const struct stat& info, const std::string& path) const {
  if (const auto size = static_cast<std::uint64_t>(info.st_size); size != size_) {
    throw FileChanged(path,
                      concat(size < size_ ? "shrunk" : "grown", " from ", size_, " to ", size, " bytes"));
  }
  if (hash_) {
    if (hash_file(fd, size_) != hash_) throw FileChanged(path, "changed");
  } else if (Stamp::of(info) != modified_) {
    throw FileChanged(path, "changed, or at least been touched or replaced,");
  }
}

}  // namespace stoker::daemon
