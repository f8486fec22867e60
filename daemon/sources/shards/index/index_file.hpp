#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/shards/index/index_directory.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// Signals that an index file is damaged, or does not fit a shard.
class IndexMismatch : public FileChanged {
 public:
  explicit IndexMismatch(const std::string& message) : FileChanged(message) {}
};

/// Reads a file that `stoker index` has made, on a disk or on a server. It may take gigabytes, so opening
/// reads only its directory. Each block is read and checked when one of its samples is needed.
class IndexFile {
 public:
  /// The reporter must stay valid until file().end_opening(). Throws BadSpec.
  IndexFile(const ShardFormat& format, const std::string& path, Reporter& reporter);

  [[nodiscard]] const std::string& path() const { return file_.path(0); }
  [[nodiscard]] const IndexDirectory& directory() const { return directory_; }
  /// Returns the list of one file that the index is read from.
  Shards& file() { return file_; }

  /// Returns what the index says of the contents of each of the shards, except the compressed ones. Throws
  /// BadSpec unless there are that many.
  [[nodiscard]] std::vector<std::optional<IndexedContents>> contents_of(std::size_t shards) const;
  /// Throws BadSpec unless the shards have the names and the sizes that the index has for them.
  void check_names_and_sizes(const Shards& shards) const;

  /// Looks a sample up. The result stays valid until the next lookup. Throws IndexMismatch, FileChanged or
  /// RemoteError.
  IndexedSample read(const SamplePlace& place);
  /// Looks a sample up if that takes no new request to a server. It waits for a block that is in flight, and
  /// never fails.
  std::optional<IndexedSample> peek(const SamplePlace& place);

 private:
  IndexDirectory read_directory(const ShardFormat& format);
  /// Makes `block_` hold the block at the place. With `fetch` false, it may return false instead.
  bool load(const SamplePlace& place, bool fetch);

  Shards file_;
  IndexDirectory directory_;
  std::string block_;
  std::uint64_t block_offset_ = 0;  ///< It is 0 unless `block_` has passed its checksum.
};

}  // namespace stoker::daemon
