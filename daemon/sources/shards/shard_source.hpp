#pragma once

#include <memory>

#include "daemon/sources/shards/shard_format.hpp"
#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// Opens shards for random access, through their index. Throws BadSpec, also if all samples are damaged. It
/// warns if some are.
std::unique_ptr<Source> open_indexed_shards(const ShardFormat& format, const proto::Arguments& arguments,
                                            Reporter& reporter);

}  // namespace stoker::daemon
