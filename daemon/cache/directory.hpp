#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

// The paths of the files in the cache directory, and the limits on their total size.

namespace stoker::daemon {

/// Returns the path of the cached file of this kind that is made from `source`.
std::filesystem::path cache_path(std::string_view kind, std::string_view source);

/// Creates the directory and its missing parents with mode 0700. On failure it returns false with errno set.
bool make_private_directory(const std::filesystem::path& directory);

/// Returns whether the file at `path` can have this size while all files that share the budget stay within
/// `limit`. If necessary it removes files that no process uses, the least recently used first.
bool make_room(const std::filesystem::path& path, std::uint64_t bytes, std::uint64_t limit);

/// Returns how many more bytes caches may take of the filesystem that holds `fd`. They leave 5% of it free,
/// or 4 GiB if that is less.
std::uint64_t spare_disk(int fd);

/// Returns whether the cache directory is on a network filesystem, or would be if it existed.
bool cache_is_remote();

}  // namespace stoker::daemon
