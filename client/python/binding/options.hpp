#pragma once

#include "client/python/binding/interpreter.hpp"

namespace stoker::client {

/// Adds the limits and checks of options that Python needs before it opens a queue.
void bind_options(nb::module_& module);

}  // namespace stoker::client
