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

/// Signals that a file's contents have changed since its source was opened. No single sample is at fault, so
/// this is not a BadSample, and on_error="skip" does not hide it.
class FileChanged : public proto::BadSpec {
 public:
  /// `how` follows the word "has" in the message, as in "grown from 5 to 9 bytes".
  FileChanged(std::string_view path, std::string_view how);

  /// Returns the error for a file that cannot be opened or examined any more, with the reason from errno.
  static FileChanged gone(std::string_view path);

 protected:
  explicit FileChanged(const std::string& message) : BadSpec(message) {}
};

/// Notices from a file's size and times that it has changed since it was opened. The files that a process
/// opens first are also hashed, up to 64 MiB in all, so that a `touch` of those can be told from a rewrite.
class FileWatch {
 public:
  FileWatch() = default;
  /// `info` must describe the file at `path`. Read the file only after this call.
  FileWatch(const std::string& path, const struct stat& info);

  /// Returns whether the file's size and times show that nothing has happened to it. If not, call confirm().
  [[nodiscard]] bool untouched(const struct stat& info) const;

  /// Call this after reading from the file that `fd` has open. Returns whether what was read can be trusted.
  /// If not, the file was touched but holds the same bytes, so read them again. Throws FileChanged, which
  /// names `path`.
  [[nodiscard]] bool confirm(int fd, const std::string& path);

  /// Returns a value that a later process gets again only if the file has not changed.
  [[nodiscard]] std::uint64_t version() const;

 private:
  [[nodiscard]] bool has_same_times(const struct stat& info) const;
  void check_contents(int fd, const struct stat& info, const std::string& path) const;

  std::uint64_t size_ = 0;
  Stamp modified_;
  /// The ctime. No program can set it back, but chmod, link and rename change it too.
  Stamp status_changed_;
  std::optional<std::uint64_t> hash_;
  /// A write updates the times before it changes the bytes. So after a touch, the hash is checked again until
  /// this time.
  std::optional<common::Clock::time_point> recheck_until_;
  unsigned touches_in_a_row_ = 0;
};

}  // namespace stoker::daemon
