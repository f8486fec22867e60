#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// The daemon and the CLI both use these functions to list and remove the files in the cache directory.

namespace stoker::common {

/// The kind of cache file that holds decoded images. The `cache` option limits its size, while all other
/// kinds share cache_budget().
inline constexpr std::string_view kDecodedKind = "decoded";

/// Every cache file starts with this header.
struct CacheFileHeader {
  CacheFileHeader() = default;
  /// `format` identifies the layout of the rest of the file.
  CacheFileHeader(char format, std::uint64_t kind_version, std::string_view made_from);

  std::array<char, 8> magic{};
  std::uint64_t version = 0;
  /// Names the data that the file was made from. It is padded with zeros, and a longer name keeps only its
  /// end.
  std::array<char, 432> source{};

  bool operator==(const CacheFileHeader&) const = default;
};

struct CacheFile {
  std::filesystem::path path;
  std::string kind;
  std::string source;
  std::uint64_t bytes = 0;
  std::int64_t last_used = 0;  ///< The time of its last use, in nanoseconds since 1970.
  bool in_use = false;
};

/// Returns the cache files, with the least recently used first. Files that Stoker did not write are left out.
std::vector<CacheFile> list_cache_files();

/// Removes the file. A process that has it open can go on using it. On failure it returns false with errno
/// set.
bool remove_cache_file(const CacheFile& file);

/// Sets the file's time of last use to now, and marks the file as in use until its last descriptor and
/// mapping are closed.
void mark_in_use(int fd);

/// Returns the size that STOKER_CACHE_SIZE gives, or 16 GiB. Throws BadSpec if the variable is not a size.
std::uint64_t cache_budget();

}  // namespace stoker::common
