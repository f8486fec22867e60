#pragma once

#include <cstdint>

#include "daemon/sources/shards/shard_format.hpp"

namespace stoker::daemon {

/// This is enough for a small member with its header, and the header of the next.
inline constexpr std::size_t kTarReadSize = 4096;

/// One member of a sample. In the index, a sample's note holds its members and then its key, and its entry's
/// size is the number of members.
struct TarMember {
  static constexpr std::uint32_t kLink = UINT32_MAX;
  static constexpr std::uint32_t kTooLarge = UINT32_MAX - 1;

  std::uint64_t offset;
  std::uint32_t size;  ///< The size may also be kLink or kTooLarge.
  std::uint32_t part;
};

/// A part's kinds have this bit if it occurs in a sample whose members are not all adjacent.
inline constexpr std::uint64_t kScatteredKind = 1;

/// Groups a tar archive's members into samples, in the order of their first members. In a stream, only
/// adjacent members can be one sample. Throws BadSpec.
void scan_tar(ShardScan& scan);

}  // namespace stoker::daemon
