#pragma once

#include <nanobind/nanobind.h>

#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// The Reporter of a template that is opening its dataset.
struct Opening {
  Reporter& reporter;
  std::optional<std::uint64_t> cache;  ///< The spec's.
};

/// Gives Python workers the native sources and ops: the classes Opening, Source, OpActivity, ImageStores,
/// GeometryLogs and Chain.
void bind_native_parts(nanobind::module_& module);

}  // namespace stoker::daemon
