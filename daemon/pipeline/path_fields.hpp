#pragma once

#include <span>

#include "proto/spec.hpp"

namespace stoker::daemon {

/// Returns the source's options, with a request for paths in place of bytes. It covers each field whose only
/// readers are ops that open files themselves. The options stay unchanged if the source, or any source inside
/// it, cannot give paths.
proto::Document with_path_fields(const proto::Document& source, std::span<const proto::FieldOps> ops);

}  // namespace stoker::daemon
