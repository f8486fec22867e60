#pragma once

// What a format of shards implements. A format scans a shard for its samples, and decodes a sample into
// fields. It does not know whether an index or a stream is reading it.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/reporter.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// The size limit of one record or one tar member.
inline constexpr std::uint32_t kLargestValue = std::uint32_t{1} << 30U;
/// A format recognises a file by this many of its first bytes.
inline constexpr std::size_t kShardStartSize = 512;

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

/// A sample as a scan has found it.
struct ShardSample {
  static constexpr std::uint32_t kDamaged = UINT32_MAX;

  std::size_t shard;
  std::uint64_t offset;
  std::uint32_t size;     ///< A size that the format defines, or kDamaged.
  std::string_view note;  ///< Data that the format defines. For a damaged sample, it says what is wrong.

  [[nodiscard]] bool damaged() const { return size == kDamaged; }
};

class SampleDecoder;
class ScannedSamples;
class ShardScan;

struct ShardFormat {
  std::string_view kind;
  /// Raise this with any change to which samples there are, to their order or to their notes. That makes
  /// every index file of the format useless.
  std::uint64_t version;
  /// The smallest read that a scan makes. It should be small if the scan skips most of the file.
  std::size_t read_size;
  /// Returns whether a file that starts with these bytes must be inflated first.
  bool (*is_compressed)(std::string_view start);
  /// Adds one shard's samples. Throws BadSpec.
  void (*scan)(ShardScan& scan);
  /// The option that names the files.
  std::string_view paths_option;
  /// Chooses the fields and their types, from the options and the samples. Throws BadSpec.
  std::unique_ptr<SampleDecoder> (*make_decoder)(const proto::Arguments& arguments, ScannedSamples& samples,
                                                 Reporter& reporter);
  /// Whether a sample's size counts the TarMembers that its note starts with. If not, it counts its bytes.
  bool has_members = false;
};

}  // namespace stoker::daemon
