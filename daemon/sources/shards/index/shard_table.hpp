#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cache/hash.hpp"
#include "daemon/sources/shards/shard_format.hpp"

namespace stoker::daemon {

/// Counts the members or records that belong to no sample, and describes the first of them.
struct LeftOut {
  std::uint64_t count = 0;
  std::uint64_t offset = 0;
  std::string why{};
};

/// All that a scan finds out about one shard. An index is put together from these tables, so a shard that has
/// been scanned for one list need not be scanned for another.
class ShardTable {
 public:
  static constexpr std::uint32_t kNoPart = UINT32_MAX;

  /// Adds a sample. Returns false if the table has no room for its note.
  [[nodiscard]] bool add(std::uint64_t offset, std::uint32_t size, std::string_view note);
  [[nodiscard]] std::size_t count() const { return entries_.size(); }
  /// Returns a sample, with 0 for its shard.
  ShardSample operator[](std::size_t position) const;

  /// Replaces the part number `n` of every tar member with `numbers[n]`. Returns false if there is no such
  /// element, or it is kNoPart.
  [[nodiscard]] bool renumber_members(std::span<const std::uint32_t> numbers);
  /// Adds the table to a dataset's fingerprint. Saved states hold that, so these bytes must never change.
  void add_to_fingerprint(Hasher& fingerprint) const;

  std::vector<SamplePart> parts;  ///< The shard's parts, in the order in which it first names them.
  LeftOut left_out;
  std::uint64_t inflated_size = 0;  ///< It is 0 unless the shard is compressed.
  std::string excerpts;             ///< The pieces of the shard that the fingerprint covers.
  /// The checksum of each value of each sample, if the scan has taken them.
  std::vector<std::uint64_t> checksums;

 private:
  struct Entry {
    std::uint64_t offset;
    std::uint32_t size;
    std::uint32_t note;  ///< The note's offset in `notes_`.
  };

  std::vector<Entry> entries_;
  /// Each note starts with its length. The first is the empty one, which all samples without a note share.
  std::string notes_ = std::string(sizeof(std::uint32_t), '\0');
};

}  // namespace stoker::daemon
