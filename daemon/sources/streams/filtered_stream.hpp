#pragma once

#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Returns a stream of the samples that meet all the conditions of a filter's `where`. Throws BadSpec.
std::unique_ptr<StreamSource> filter_stream(std::unique_ptr<StreamSource> whole,
                                            const std::vector<proto::Document>& where);

}  // namespace stoker::daemon
