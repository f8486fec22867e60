#pragma once

#include <nanobind/nanobind.h>

namespace stoker::daemon {

/// Adds the class BatchOps, which _worker.pyi describes.
void bind_batch_ops(nanobind::module_& module);

}  // namespace stoker::daemon
