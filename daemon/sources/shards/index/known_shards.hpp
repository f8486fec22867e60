#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "daemon/cache/mapped_file.hpp"
#include "daemon/sources/shards/index/index_directory.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// Finds the tables of a list's shards in indexes that were made earlier, for this list or for others. A
/// table is used only for the very copy of the shard that it was made from.
class KnownShards {
 public:
  /// The shards must outlive this object. `checksums` says whether the tables must have them, or must not.
  KnownShards(const ShardFormat& format, const Shards& shards, bool checksums, Reporter& reporter);

  /// Notes the valid tables that `index` has for the shards, and returns whether it had any that were still
  /// lacking. If so, its bytes must stay valid. Bytes that are no index are ignored.
  bool learn_from(std::string_view index);
  /// Keeps a file that holds such an index mapped.
  void keep(MappedFile file) { files_.push_back(std::move(file)); }

  [[nodiscard]] bool has_all() const { return lacking_ == 0; }
  /// Returns the numbers of the shards that have no table, and so must be scanned.
  [[nodiscard]] std::vector<std::size_t> unknown() const;
  [[nodiscard]] std::optional<ShardTable> table_of(std::size_t shard) const;

 private:
  struct Index {
    IndexDirectory directory;
    std::string_view bytes;
  };
  struct Found {
    const Index* index = nullptr;  ///< It is null while no table has been found.
    std::size_t section = 0;
  };

  const ShardFormat& format_;
  const Shards& shards_;
  bool checksums_;
  Reporter& reporter_;
  std::unordered_map<std::uint64_t, Found> by_copy_hash_;
  std::size_t lacking_ = 0;
  std::deque<Index> indexes_;
  std::vector<MappedFile> files_;
};

}  // namespace stoker::daemon
