#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/cache/cache.hpp"
#include "daemon/cache/stamp.hpp"

namespace stoker::daemon {

/// Which state of a file something was made from. It leads the payload of what is cached.
struct FileState {
  Stamp stamp;
  std::uint64_t size = 0;
  std::uint64_t sampled_hash = 0;

  bool operator==(const FileState&) const = default;
};

/// What a file that a spec names holds.
struct Contents {
  Mapping mapping;
  std::string_view bytes;  ///< Inside `mapping`, aligned to 8 bytes or more, and never empty.
  FileState state;         ///< Of the file that was named.
  bool inflated = false;
};

/// Whether a file that starts so is gzip, bzip2, xz or zstd.
bool is_compressed(std::string_view start);

/// Maps the file. A compressed one is first inflated into the cache directory, unless that was done before.
/// Throws BadSpec, with the path: also if it is damaged, or the directory's budget has no room for it.
Contents open_contents(const std::string& path, Cache& cache, Reporter& reporter);

/// The same for a compressed file that lies elsewhere. `download` runs only if it has yet to be inflated.
Contents open_downloaded_contents(const std::string& name, const FileState& state,
                                  const std::function<void(const Append& append)>& download, Cache& cache,
                                  Reporter& reporter);

}  // namespace stoker::daemon
