#pragma once

#include "daemon/sources/shards/shard_format.hpp"
#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Opens a ShardFormat's shards as a stream. It reads only the first samples of the first. Throws BadSpec.
std::unique_ptr<StreamSource> open_shard_stream(const ShardFormat& format, const proto::Arguments& arguments,
                                                const StreamSettings& settings, Reporter& reporter);

}  // namespace stoker::daemon
