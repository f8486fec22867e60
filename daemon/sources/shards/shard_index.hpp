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

/// The most that one record or one tar member may hold.
inline constexpr std::uint32_t kLargestValue = std::uint32_t{1} << 30U;

/// Copies a little-endian value from any address.
template <class Value>
Value value_at(std::string_view bytes, std::size_t offset = 0) {
  STOKER_CHECK(offset <= bytes.size() && sizeof(Value) <= bytes.size() - offset);
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

/// Something that samples have under one name: a tar member's extension, a feature, a label.
struct Part {
  struct Tally {
    std::uint64_t samples = 0;          ///< That have it.
    std::uint64_t kinds = 0;            ///< Bits of the format's own, from all those samples.
    std::uint64_t fewest = UINT64_MAX;  ///< Values in one sample.
    std::uint64_t most = 0;

    void add(const Tally& other) {
      *this = {samples + other.samples, kinds | other.kinds, std::min(fewest, other.fewest),
               std::max(most, other.most)};
    }
  };

  std::string name;
  Tally tally{};
};

class ShardScan;

struct ShardFormat {
  std::string_view kind;
  /// Raise it with any change to the index's layout, to which samples there are, or to their order.
  std::uint64_t version;
  /// How much a scan reads at least: little, where it passes over most of the file.
  std::size_t read_size;
  /// Whether a file that starts so must be inflated first.
  bool (*is_compressed)(std::string_view start);
  /// Adds one shard's samples. Throws BadSpec.
  void (*scan)(ShardScan& scan);
};

/// Where the samples of a list of shards lie. The cache holds, for each shard, its entries and then their
/// notes; then a Section for each shard; why the first entry that is no sample was left out; each part's
/// tally and name; and a Footer.
class ShardIndex {
 public:
  struct Entry {
    std::uint64_t offset = 0;
    std::uint32_t size = 0;  ///< Or kDamaged.
    std::uint32_t note = 0;  ///< Where it starts among the shard's notes, each of which its length leads.
  };
  static constexpr std::uint32_t kDamaged = UINT32_MAX;

  struct Section {
    Shards::State state;
    std::uint64_t inflated = 0;
    std::uint64_t first = 0;  ///< The id of its first sample.
    std::uint64_t count = 0;
    std::uint64_t start = 0;  ///< Of its entries, in the payload.
    std::uint64_t note_bytes = 0;
  };
  struct Footer {
    std::uint64_t sections_start = 0;
    std::uint64_t shards = 0;
    std::uint64_t parts = 0;
    std::uint64_t samples = 0;
    std::uint64_t damaged = 0;  ///< How many of the samples are.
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
    std::string_view note;  ///< The format's own; or, of a damaged sample, what is wrong.

    [[nodiscard]] bool damaged() const { return size == kDamaged; }
  };

  /// Scans the shards, unless the cache has their index, and inflates those that are compressed. `origin`
  /// names them in the cache directory. Throws BadSpec.
  ShardIndex(const ShardFormat& format, Shards& shards, const std::string& origin, Reporter& reporter);

  [[nodiscard]] const Footer& totals() const { return footer_; }
  /// In the order of their numbers.
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] std::string_view why_first_left_out() const { return why_first_left_out_; }
  Sample operator[](std::uint64_t id) const;

 private:
  /// Whether the payload is well formed, and made from the shards as they are.
  bool adopt(std::string_view payload, const Shards& shards);

  CachedFile cached_;
  Footer footer_;
  std::span<const Section> sections_;
  std::string_view why_first_left_out_;
  std::vector<Part> parts_;
};

}  // namespace stoker::daemon
