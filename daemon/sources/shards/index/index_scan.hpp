#pragma once

#include "daemon/sources/shards/index/shard_table.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// Scans one shard for an index, and inflates it first if it is compressed. With `checksums` it reads every
/// value, and otherwise only what the format needs to find them. Throws BadSpec.
ShardTable scan_shard(const ShardFormat& format, Shards& shards, std::size_t shard, bool checksums,
                      Cache& cache, Reporter& reporter);

}  // namespace stoker::daemon
