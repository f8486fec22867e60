#pragma once

#include "daemon/sources/shards/shard_format.hpp"
#include "daemon/sources/shards/shards.hpp"

namespace stoker::daemon {

/// Returns the index of the shards that the cache directory has under the name `origin`. If it has none, the
/// index is built, by scanning those shards that are in no other index there. Throws BadSpec.
CachedFile open_cached_index(const ShardFormat& format, Shards& shards, const std::string& origin,
                             Cache& cache, Reporter& reporter);

}  // namespace stoker::daemon
