#pragma once

#include <span>

#include "proto/spec.hpp"

namespace stoker::daemon {

/// Returns the source's options, changed so that it gives a file's path in place of its bytes wherever only
/// ops that open files themselves would get those. If any part of the source has no paths, none is changed.
proto::Document with_path_fields(const proto::Document& source, std::span<const proto::FieldOps> ops);

}  // namespace stoker::daemon
