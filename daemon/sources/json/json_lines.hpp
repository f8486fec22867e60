#pragma once

#include <cstdint>

#include "daemon/sources/shards/shard_scan.hpp"

namespace stoker::daemon {

/// A part is a key of the lines' objects. Its kinds have these bits if such a number occurs in its values.
inline constexpr std::uint64_t kJsonRealKind = 1;
inline constexpr std::uint64_t kJsonLargeIntegerKind = 2;

/// Adds a sample for each line that is not blank. Its note is the line's number, counted from 1. Throws
/// BadSpec.
void scan_json_lines(ShardScan& scan);

}  // namespace stoker::daemon
