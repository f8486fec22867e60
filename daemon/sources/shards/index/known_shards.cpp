#include "daemon/sources/shards/index/known_shards.hpp"

namespace stoker::daemon {
namespace {

bool has_valid_table(const IndexDirectory& directory, std::size_t section, std::string_view index) try {
  std::ignore = directory.table_of(section, index);
  return true;
} catch (const BadIndex&) {
  return false;
}

}  // namespace

KnownShards::KnownShards(const ShardFormat& format, const Shards& shards, bool checksums, Reporter& reporter)
    : format_(format), shards_(shards), checksums_(checksums), reporter_(reporter) {
  for (std::size_t shard = 0; shard < shards.count(); ++shard) by_copy_hash_[shards.copy_hash(shard)] = {};
  lacking_ = by_copy_hash_.size();
}

bool KnownShards::learn_from(std::string_view index) {
  try {
    indexes_.push_back({IndexDirectory(format_, index), index});
  } catch (const BadIndex&) {
    return false;
  }
  const IndexDirectory& directory = indexes_.back().directory;
  const bool suits = (directory.totals().has_checksums != 0) == checksums_;
  const std::size_t lacked = lacking_;
  for (std::size_t section = 0; suits && section < directory.sections().size(); ++section) {
    const auto found = by_copy_hash_.find(directory.sections()[section].copy_hash);
    if (found == by_copy_hash_.end() || found->second.index != nullptr) continue;
    reporter_.progress("checking the earlier index of " + directory.file_name(section));
    if (!has_valid_table(directory, section, index)) continue;
    found->second = {&indexes_.back(), section};
    --lacking_;
  }
  if (lacking_ == lacked) indexes_.pop_back();
  return lacking_ < lacked;
}

std::vector<std::size_t> KnownShards::unknown() const {
  std::vector<std::size_t> numbers;
  for (std::size_t shard = 0; shard < shards_.count(); ++shard) {
    if (by_copy_hash_.at(shards_.copy_hash(shard)).index == nullptr) numbers.push_back(shard);
  }
  return numbers;
}

std::optional<ShardTable> KnownShards::table_of(std::size_t shard) const {
  const auto [index, section] = by_copy_hash_.at(shards_.copy_hash(shard));
  if (index == nullptr) return std::nullopt;
  return index->directory.table_of(section, index->bytes);
}

}  // namespace stoker::daemon
