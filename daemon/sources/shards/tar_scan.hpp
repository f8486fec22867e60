#pragma once

#include <cstdint>

#include "daemon/sources/shards/shard_index.hpp"

namespace stoker::daemon {

/// Enough for the headers of a small member and of the next.
inline constexpr std::size_t kTarReadSize = 4096;

/// A sample's note is its members, and then its key. Its entry's size is the number of members.
struct TarMember {
  static constexpr std::uint32_t kLink = UINT32_MAX;
  static constexpr std::uint32_t kTooLarge = UINT32_MAX - 1;

  std::uint64_t offset;
  std::uint32_t size;  ///< Or one of the above.
  std::uint32_t part;
};

/// A part's kinds have this bit if it is in a sample whose members are not all neighbours.
inline constexpr std::uint64_t kScatteredKind = 1;

/// Groups a tar archive's members into samples, in the order of their first members. Throws BadSpec.
void scan_tar(ShardScan& scan);

}  // namespace stoker::daemon
