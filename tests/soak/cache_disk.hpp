#pragma once

#include <filesystem>

#include "tests/system/harness.hpp"

namespace stoker::soak {

/// Puts the cache directory on a small tmpfs that can really be filled. It is mounted in a new mount
/// namespace, so only this process and its descendants see it. That needs root or user namespaces.
class CacheDisk {
 public:
  explicit CacheDisk(const test::Sandbox& sandbox);
  CacheDisk(const CacheDisk&) = delete;
  CacheDisk& operator=(const CacheDisk&) = delete;
  ~CacheDisk();

  [[nodiscard]] bool can_be_filled() const { return is_mounted_; }
  /// Deletes the cache directory, and whatever has filled the disk.
  void clear() const;
  /// Takes all of the disk's free space, until the next `clear`.
  void fill() const;

 private:
  std::filesystem::path root_;
  bool is_mounted_;
  test::ScopedVariable cache_directory_;
};

}  // namespace stoker::soak
