#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>

namespace stoker::daemon {

/// Identifies the version of a file or directory that a cached file was made from. The device number is left
/// out, because it differs between the hosts of a network filesystem. A stamp of zeros means that the path
/// does not exist.
struct Stamp {
  std::uint64_t inode = 0;
  std::int64_t seconds = 0;  ///< The time of the last modification.
  std::int64_t nanoseconds = 0;

  static Stamp of(const struct stat& info) {
    return {info.st_ino, info.st_mtim.tv_sec, info.st_mtim.tv_nsec};
  }
  /// Returns a stamp that has the ctime in place of the time of modification.
  static Stamp of_status_change(const struct stat& info) {
    return {info.st_ino, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
  }
  /// Returns the stamp of the file at `path`, following symbolic links.
  static Stamp at(const char* path);

  bool operator==(const Stamp&) const = default;
};

/// Returns for how long after `now` another change could leave the stamp the same, because timestamps are
/// coarse.
std::chrono::nanoseconds time_to_settle(const Stamp& stamp, std::chrono::system_clock::time_point now);

/// Sleeps for time_to_settle(). If the caller takes the stamp, calls this and then reads the file, any change
/// that the read misses will alter the stamp.
void wait_until_settled(const Stamp& stamp);

}  // namespace stoker::daemon
