#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/cache/cache.hpp"
#include "daemon/sources/files/data_file.hpp"

namespace stoker::daemon {

/// What a file that a spec names holds.
struct Contents {
  Mapping mapping;         ///< Of the copy in the cache directory, if the file was inflated.
  std::string_view bytes;  ///< Inside `mapping` or `file`, aligned to 8 bytes or more, and never empty.
  FileState state;         ///< Of the file that was named.
  bool inflated = false;
  std::unique_ptr<DataFile> file{};  ///< Null if it was inflated.

  /// As DataFile::confirm. A copy in the cache directory never changes.
  [[nodiscard]] bool confirm() const { return !file || file->confirm(); }
};

/// Whether a file that starts so is gzip, bzip2, xz or zstd.
bool is_compressed(std::string_view start);

/// Maps the file as it is, compressed or not. Throws BadSpec, with the path.
Contents map_contents(const std::string& path, Reporter& reporter);

/// Maps the file. A compressed one is first inflated into the cache directory, unless that was done before.
/// Throws BadSpec, with the path: also if it is damaged, or the directory's budget has no room for it.
Contents open_contents(const std::string& path, Cache& cache, Reporter& reporter);

/// The same for a file that is known to be compressed, which may then be a zlib stream too.
Contents open_compressed_contents(const std::string& path, Cache& cache, Reporter& reporter);

/// The same for a compressed file that lies elsewhere. `download` runs only if it has yet to be inflated.
Contents open_downloaded_contents(const std::string& name, const FileState& state,
                                  const std::function<void(const Append& append)>& download, Cache& cache,
                                  Reporter& reporter);

}  // namespace stoker::daemon
