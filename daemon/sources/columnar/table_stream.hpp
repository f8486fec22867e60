#pragma once

#include "daemon/sources/streams/stream_source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// Opens files of the format "parquet" or "arrow" as a stream. It reads only the start of the first. Throws
/// BadSpec.
std::unique_ptr<StreamSource> open_table_stream(std::string_view format, std::vector<std::string> paths,
                                                const proto::Arguments& arguments,
                                                const StreamSettings& settings, Reporter& reporter);

}  // namespace stoker::daemon
