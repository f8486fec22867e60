#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/shards/index/index_file.hpp"

namespace stoker::daemon {

/// A list of shards together with its index, which is a file that the user names or else one in the cache
/// directory.
///
/// The index in the cache directory is known to fit the very copies of the shards that are being read. A
/// user's file may have been made from other copies, so every value that is read is checked against its
/// checksum there.
class ShardIndex {
 public:
  /// Without a `file`, it scans the shards that the cache directory has no index of. It inflates those that
  /// are compressed. `origin` names the list in the cache directory. Throws BadSpec.
  ShardIndex(const ShardFormat& format, const std::vector<std::string>& paths,
             const std::optional<std::string>& file, const std::string& origin, Reporter& reporter);

  [[nodiscard]] const Shards& shards() const { return shards_; }
  [[nodiscard]] const IndexDirectory& directory() const {
    return file_ ? file_->directory() : *cached_directory_;
  }
  /// Returns whether the index or some of the shards are on a server.
  [[nodiscard]] bool remote() const { return shards_.remote() || (file_ && file_->file().remote()); }

  /// Looks a sample up. Its note stays valid until the next lookup. Throws IndexMismatch, FileChanged or
  /// RemoteError.
  ShardSample look_up(std::uint64_t id);
  /// Looks a sample up if that takes no new request to a server. It waits for an entry that is in flight,
  /// and never fails.
  std::optional<ShardSample> peek(std::uint64_t id);
  /// Returns a range within one value of the sample that was looked up last. It reads into `buffer`, which
  /// only grows. Throws what Shards::read() throws, or IndexMismatch.
  std::string_view read(const ShardRange& range, std::vector<char>& buffer);

  /// Asks the storage to start reading the sample's entry in the index.
  void read_entry_ahead(std::uint64_t id);
  /// Returns whether the sample's entry has been requested from a server, and has not arrived.
  [[nodiscard]] bool is_entry_in_flight(std::uint64_t id) const;
  /// Asks the storage to start reading what read() will need for the range.
  void read_ahead(const ShardRange& range);
  /// Sends the requests for the entries and the ranges.
  void start_reading_ahead();

  /// These work as those of Shards do, for the shards and the index's file.
  void begin_scan(Reporter& reporter);
  void end_opening();
  /// Closes what lookups have opened.
  void close_index_file();

 private:
  void inflate_shards(Cache& cache, Reporter& reporter);
  /// Returns the number of the current sample's value that contains the range.
  [[nodiscard]] std::size_t find_value(const ShardRange& range) const;
  [[noreturn]] void refuse_contents(std::size_t shard, std::string_view where) const;

  const ShardFormat& format_;
  std::unique_ptr<IndexFile> file_;
  Shards shards_;
  CachedFile cached_;  ///< This member and the next are set only if there is no `file_`.
  std::optional<IndexDirectory> cached_directory_;
  IndexedSample current_;  ///< The sample that was looked up last.
};

}  // namespace stoker::daemon
