#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/shards/shard_format.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// The locations of the samples in a list of shards. The cached payload starts with the entries and then the
/// notes of each shard. After those come a Section for each shard, the reason why the first skipped item was
/// left out, each part's tally and name, and a Footer.
class ShardIndex {
 public:
  struct Entry {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;  ///< As in ShardSample.
    std::uint32_t note = 0;  ///< The offset among the shard's notes. Each note starts with its length.
  };

  struct Section {
    Shards::State state;
    std::uint64_t inflated = 0;
    std::uint64_t first = 0;  ///< The id of its first sample.
    std::uint64_t count = 0;
    std::uint64_t start = 0;  ///< The offset of its entries in the payload.
    std::uint64_t note_bytes = 0;
  };
  struct Footer {
    std::uint64_t sections_start = 0;
    std::uint64_t shards = 0;
    std::uint64_t parts = 0;
    std::uint64_t samples = 0;
    std::uint64_t damaged = 0;  ///< The number of damaged samples.
    std::uint64_t first_damaged = 0;
    std::uint64_t fingerprint = 0;
    std::uint64_t left_out = 0;  ///< How many members or records belong to no sample.
    std::uint64_t first_left_out_shard = 0;
    std::uint64_t first_left_out_offset = 0;
  };

  /// Scans the shards, unless the cache has their index, and inflates those that are compressed. `origin`
  /// names them in the cache directory. Throws BadSpec.
  ShardIndex(const ShardFormat& format, Shards& shards, const std::string& origin, Reporter& reporter);

  [[nodiscard]] const Footer& totals() const { return footer_; }
  /// Returns the parts in the order of their numbers.
  [[nodiscard]] const std::vector<SamplePart>& parts() const { return parts_; }
  [[nodiscard]] std::string_view why_first_left_out() const { return why_first_left_out_; }
  ShardSample operator[](std::uint64_t id) const;

 private:
  /// Takes the payload as the index, and returns whether it is well formed and matches the shards' current
  /// state.
  bool adopt(std::string_view payload, const Shards& shards);

  CachedFile cached_;
  Footer footer_;
  std::span<const Section> sections_;
  std::string_view why_first_left_out_;
  std::vector<SamplePart> parts_;
};

}  // namespace stoker::daemon
