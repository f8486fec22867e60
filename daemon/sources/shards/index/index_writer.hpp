#pragma once

#include <string>

#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/shards/index/index_layout.hpp"
#include "daemon/sources/shards/index/shard_table.hpp"
#include "daemon/sources/shards/part_list.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// Puts an index together from the tables of its shards. It holds only the directory in memory.
class IndexWriter {
 public:
  /// `append` must outlive the writer. `checksums` says whether the tables have them.
  IndexWriter(const ShardFormat& format, bool checksums, const Append& append);

  /// Adds the table of `shards[shard]` as the next shard of the list. Throws BadSpec.
  void add(const Shards& shards, std::size_t shard, ShardTable table);
  void finish();

  [[nodiscard]] std::uint64_t samples() const { return samples_; }
  [[nodiscard]] std::uint64_t damaged() const { return totals_.damaged; }

 private:
  void count_faults(const ShardTable& table);
  void write_blocks(const ShardTable& table, const std::string& path, IndexSection& section);
  /// Writes the bytes after their checksum.
  void write_piece(std::string_view bytes);

  const ShardFormat& format_;
  PayloadWriter out_;
  IndexTotals totals_;
  LeftOut left_out_;
  PartList parts_;
  std::uint64_t shards_ = 0;
  std::uint64_t samples_ = 0;
  std::string sections_;  ///< The name and the section of each shard, as the directory stores them.
  Hasher fingerprint_;
};

}  // namespace stoker::daemon
