#pragma once

#include "daemon/sources/streams/window.hpp"

namespace stoker::daemon {

/// Returns a stream that deals the shards to its lanes, and reads them window by window.
std::unique_ptr<StreamSource> make_shard_stream(StreamedShards shards);

}  // namespace stoker::daemon
