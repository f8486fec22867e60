#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "daemon/cache/mapped_file.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Appends to the file that is being built. Each call is a system call, and may throw.
using Append = std::function<void(std::string_view bytes)>;

/// Describes how to build one cached file, and how to tell whether an existing one can still be used.
struct CacheRequest {
  std::string kind;  ///< The start of the cached file's name, such as "csv".
  std::string path;  ///< The path of the source data. All spellings of one path find the same cached file.
  std::uint64_t version;  ///< The version of the payload's layout and meaning.
  /// Returns whether a payload, whose checksum has been verified, is well formed and up to date.
  std::function<bool(std::string_view payload)> usable;
  /// Writes the payload. If writing to disk fails, it is called again to build the payload in memory. If it
  /// throws, no file is kept.
  std::function<void(const Append& append)> build;
  /// If true, a file that exceeds the cache's budget throws BadSpec. If false, it is used but not kept.
  bool must_fit = false;
};

struct CachedFile {
  MappedFile mapping;
  std::string_view payload;  ///< The payload lies inside `mapping`, and is aligned to 64 bytes.
};

/// Gives access to the files under common::cache_directory(). Any number of processes may use them at once,
/// and may be killed at any point. A file is only ever replaced, never modified, so a mapping of it stays
/// valid.
class Cache {
 public:
  explicit Cache(Reporter& reporter) : reporter_(reporter) {}

  /// Maps the requested file, and builds it first if it is missing, stale, damaged or of another version. If
  /// several processes ask at once, one builds it and the others wait. If the directory is not writable, the
  /// file is built in memory, with a warning the first time. Throws what the request's functions throw, or
  /// OutOfMemory.
  CachedFile open_or_build(const CacheRequest& request);

  /// Passes each built file of this kind and version to `visit`, the most recently used first, until that
  /// returns false. The payloads' checksums are not verified.
  static void visit_all(std::string_view kind, std::uint64_t version,
                        const std::function<bool(CachedFile file)>& visit);

 private:
  Reporter& reporter_;
  bool warned_ = false;
};

}  // namespace stoker::daemon
