#pragma once

#include "daemon/sources/source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// Opens files of the format "parquet" or "arrow" for random access. Throws BadSpec.
std::unique_ptr<Source> open_indexed_tables(std::string_view format, const std::vector<std::string>& paths,
                                            const proto::Arguments& arguments, Reporter& reporter);

}  // namespace stoker::daemon
