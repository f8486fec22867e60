#pragma once

// The layout of an index, which docs/reference/indexes.md describes. Users keep index files for good, so
// any change needs a new kIndexVersion, and the old versions must stay readable.

#include <array>
#include <cstdint>
#include <string_view>

#include "daemon/cache/hash.hpp"

namespace stoker::daemon {

inline constexpr std::uint64_t kIndexVersion = 1;
inline constexpr std::array<char, 8> kIndexMagic{'S', 'T', 'O', 'K', 'E', 'R', 'I', 'X'};
inline constexpr std::uint64_t kSamplesPerBlock = 64;
/// The size limit of a block, of a shard's summary and of the directory, each of which is read at once.
inline constexpr std::uint64_t kLargestIndexPiece = std::uint64_t{1} << 30U;

struct IndexHeader {
  std::array<char, 8> magic = kIndexMagic;
  std::uint64_t version = kIndexVersion;
};

struct IndexFooter {
  std::uint64_t directory_start = 0;
  std::array<char, 8> magic = kIndexMagic;
};

/// A block has one of these for each of its samples, and then each sample's checksums and note.
struct BlockEntry {
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t end = 0;  ///< Where the sample's note ends, counted from the end of the entries.
};

/// What the directory says of a shard, apart from its name.
struct IndexSection {
  std::uint64_t size = 0;
  std::uint64_t inflated_size = 0;  ///< It is 0 unless the shard is compressed.
  std::uint64_t contents_hash = 0;
  std::uint64_t copy_hash = 0;  ///< Identifies the copy of the shard that was scanned, and its version.
  std::uint64_t samples = 0;
  std::uint64_t start = 0;       ///< The offset of its first block.
  std::uint64_t block_size = 0;  ///< The size of each of its blocks but the last, which may be shorter.
  std::uint64_t summary_start = 0;
  std::uint64_t end = 0;
};

/// What the directory says of the whole list.
struct IndexTotals {
  std::uint64_t scan_version = 0;   ///< The ShardFormat::version that the shards were scanned with.
  std::uint64_t has_checksums = 0;  ///< It is 1 if the samples' values have checksums, and otherwise 0.
  std::uint64_t fingerprint = 0;
  std::uint64_t damaged = 0;  ///< The number of damaged samples.
  std::uint64_t first_damaged = 0;
  std::uint64_t first_left_out_shard = 0;
};

/// Blocks, summaries and the directory are the pieces of an index. Each starts with this checksum of its
/// other bytes, which fails if the piece is found at another offset.
inline std::uint64_t piece_checksum(std::uint64_t offset, std::string_view rest) {
  return hash(rest) ^ offset;
}

}  // namespace stoker::daemon
