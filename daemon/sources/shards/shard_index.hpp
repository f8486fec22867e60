#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// The size limit of one record or one tar member.
inline constexpr std::uint32_t kLargestValue = std::uint32_t{1} << 30U;

/// Reads a little-endian value of any alignment.
template <class Value>
Value value_at(std::string_view bytes, std::size_t offset = 0) {
  STOKER_CHECK(offset <= bytes.size() && sizeof(Value) <= bytes.size() - offset);
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

/// A named part of the samples, such as a tar member's extension, a feature or a label.
struct SamplePart {
  struct Tally {
    std::uint64_t samples = 0;              ///< The number of samples that have the part.
    std::uint64_t kinds = 0;                ///< Flags that the format defines, combined over those samples.
    std::uint64_t min_values = UINT64_MAX;  ///< The range of the number of values in one sample.
    std::uint64_t max_values = 0;

    void add(const Tally& other) {
      *this = {samples + other.samples, kinds | other.kinds, std::min(min_values, other.min_values),
               std::max(max_values, other.max_values)};
    }
  };

  std::string name;
  Tally tally{};
};

class ShardScan;

struct ShardFormat {
  std::string_view kind;
  /// Raise this with any change to the index's layout, to which samples there are, or to their order.
  std::uint64_t version;
  /// The smallest read that a scan makes. It should be small if the scan skips most of the file.
  std::size_t read_size;
  /// Returns whether a file that starts with these bytes must be inflated first.
  bool (*is_compressed)(std::string_view start);
  /// Adds one shard's samples. Throws BadSpec.
  void (*scan)(ShardScan& scan);
};

/// The locations of the samples in a list of shards. The cached payload starts with the entries and then the
/// notes of each shard. After those come a Section for each shard, the reason why the first skipped item was
/// left out, each part's tally and name, and a Footer.
class ShardIndex {
 public:
  struct Entry {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;  ///< The size is kDamaged for a damaged sample.
    std::uint32_t note = 0;  ///< The offset among the shard's notes. Each note starts with its length.
  };
  static constexpr std::uint32_t kDamaged = UINT32_MAX;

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

  struct Sample {
    std::size_t shard;
    std::uint64_t offset;
    std::uint32_t size;
    std::string_view note;  ///< Data that the format defines. For a damaged sample, it says what is wrong.

    [[nodiscard]] bool damaged() const { return size == kDamaged; }
  };

  /// Scans the shards, unless the cache has their index, and inflates those that are compressed. `origin`
  /// names them in the cache directory. Throws BadSpec.
  ShardIndex(const ShardFormat& format, Shards& shards, const std::string& origin, Reporter& reporter);

  [[nodiscard]] const Footer& totals() const { return footer_; }
  /// Returns the parts in the order of their numbers.
  [[nodiscard]] const std::vector<SamplePart>& parts() const { return parts_; }
  [[nodiscard]] std::string_view why_first_left_out() const { return why_first_left_out_; }
  Sample operator[](std::uint64_t id) const;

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
