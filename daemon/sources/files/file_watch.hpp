#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"
#include "daemon/cache/stamp.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

/// A file no longer holds what it held when its source was opened. No one sample is at fault, so this is not
/// a BadSample, and on_error="skip" does not hide it.
class FileChanged : public proto::BadSpec {
 public:
  /// `how` follows the word "has": "grown from 5 to 9 bytes".
  FileChanged(std::string_view path, std::string_view how);

  /// For a file that can no longer be opened or examined, with the reason from errno.
  static FileChanged gone(std::string_view path);
};

/// Notices that a file has changed since it was opened. It goes by the file's size and times. It also hashes
/// the first 64 MiB of files that a process opens, so that it can tell a `touch` of those from a rewrite.
class FileWatch {
 public:
  FileWatch() = default;
  /// `info` is that of the file at `path`. Read the file only after this.
  FileWatch(const std::string& path, const struct stat& info);

  /// Whether the file's size and times show that nothing has happened to it. If not, call confirm().
  [[nodiscard]] bool untouched(const struct stat& info) const;

  /// Call it after reading from the file, which `fd` has open and an error calls `path`. Returns whether what
  /// was read can be trusted. If not, the file was touched but holds the same bytes, so read them again.
  /// Throws FileChanged.
  [[nodiscard]] bool confirm(int fd, const std::string& path);

  /// Is the same in a later process only if the file has not changed.
  [[nodiscard]] std::uint64_t version() const;

 private:
  [[nodiscard]] bool has_same_times(const struct stat& info) const;
  void check_contents(int fd, const struct stat& info, const std::string& path) const;

  std::uint64_t size_ = 0;
  Stamp modified_;
  Stamp status_changed_;  ///< No program can set this time back, but chmod, link and rename move it too.
  std::optional<std::uint64_t> hash_;
  /// A write moves the times before it moves the bytes, so after a touch the hash is checked until then.
  std::optional<common::Clock::time_point> doubted_until_;
  unsigned touches_in_a_row_ = 0;
};

}  // namespace stoker::daemon
