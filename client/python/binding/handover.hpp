#pragma once

#include "client/python/binding/interpreter.hpp"

namespace stoker::client {

/// Adds LoaderLock, next_batch and the functions on signals to the module. They are the part of
/// stoker/_trainer/handover.py that must run no Python code.
void bind_handover(nb::module_& module);

}  // namespace stoker::client
