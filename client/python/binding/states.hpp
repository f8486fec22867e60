#pragma once

#include "client/python/binding/interpreter.hpp"

namespace stoker::client {

/// Adds Cursor, and the functions of saved_state.hpp and provenance.hpp in client/src/order, to the module.
void bind_states(nb::module_& module);

}  // namespace stoker::client
