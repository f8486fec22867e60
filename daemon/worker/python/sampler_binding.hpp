#pragma once

#include <nanobind/nanobind.h>

namespace stoker::daemon {

/// Adds what stoker/_workers/function_sampler.py needs.
void bind_sampler(nanobind::module_& module);

}  // namespace stoker::daemon
