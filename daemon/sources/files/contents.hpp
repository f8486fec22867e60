#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/cache/cache.hpp"
#include "daemon/sources/files/data_file.hpp"

namespace stoker::daemon {

/// The contents of a file that a spec names, inflated if the file is compressed.
struct Contents {
  MappedFile mapping;  ///< The copy in the cache directory, if the file was inflated.
  /// The bytes lie inside `mapping` or `file`. They are aligned to 8 bytes or more, and never empty.
  std::string_view bytes;
  FileState state;  ///< The state of the original file.
  bool inflated = false;
  std::unique_ptr<DataFile> file{};  ///< Null if the file was inflated.

  /// Works like DataFile::confirm(). A copy in the cache directory never changes, so it always passes.
  [[nodiscard]] bool confirm() const { return !file || file->confirm(); }
};

/// Returns whether a file that starts with these bytes is gzip, bzip2, xz or zstd.
bool is_compressed(std::string_view start);

/// Maps the file as it is, compressed or not. Throws BadSpec, which names the path.
Contents map_contents(const std::string& path, Reporter& reporter);

/// Maps the file. A compressed one is first inflated into the cache directory, unless that was done before.
/// Throws BadSpec, which names the path, also if the file is damaged or exceeds the cache's budget.
Contents open_contents(const std::string& path, Cache& cache, Reporter& reporter);

/// Works like open_contents() for a file that is known to be compressed, which may also be a zlib stream.
Contents open_compressed_contents(const std::string& path, Cache& cache, Reporter& reporter);

/// Works like open_contents() for a compressed file on a server. `download` runs only if the cache has no
/// inflated copy.
Contents open_downloaded_contents(const std::string& name, const FileState& state,
                                  const std::function<void(const Append& append)>& download, Cache& cache,
                                  Reporter& reporter);

}  // namespace stoker::daemon
