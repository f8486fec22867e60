#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "daemon/cache/mapping.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Appends to the file that is being built. Each call is a system call, and may throw.
using Append = std::function<void(std::string_view bytes)>;

/// How to make one cached file, and how to tell whether an earlier one still serves.
struct Recipe {
  std::string kind;       ///< A word fit for a file's name.
  std::string path;       ///< What the file is made from. Every spelling of it finds the same file.
  std::uint64_t version;  ///< Of the payload's layout and meaning.
  /// Whether a payload whose checksum is right is well formed and up to date.
  std::function<bool(std::string_view payload)> usable;
  /// Writes the payload. It runs again, from the start, if the disk fails it. Should it throw, nothing is
  /// kept.
  std::function<void(const Append& append)> build;
  /// Whether a file that the budget has no room for is refused with BadSpec, and not only left unkept.
  bool must_fit = false;
};

struct CachedFile {
  Mapping mapping;
  std::string_view payload;  ///< Inside `mapping`, and 64-byte aligned.
};

/// The files under common::cache_directory(). Any number of processes may use them at once, and may be
/// killed at any point. A file is replaced and never changed, so a mapping of it stays right.
class Cache {
 public:
  explicit Cache(Reporter& reporter) : reporter_(reporter) {}

  /// Maps the recipe's file, building it first if it is missing, stale, damaged or of another version.
  /// Of processes that ask together, one builds and the rest wait. Where the directory cannot be written,
  /// it builds in memory, and warns the first time. Throws what the recipe throws, or OutOfMemory.
  CachedFile open_or_build(const Recipe& recipe);

 private:
  Reporter& reporter_;
  bool warned_ = false;
};

}  // namespace stoker::daemon
