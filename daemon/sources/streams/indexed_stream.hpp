#pragma once

#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Returns a stream of a source that has random access. Each round is a full shuffle, so it needs no buffer.
std::unique_ptr<StreamSource> stream_by_index(std::unique_ptr<Source> source, const StreamSettings& settings,
                                              Reporter& reporter);

}  // namespace stoker::daemon
