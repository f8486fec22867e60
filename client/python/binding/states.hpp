#pragma once

#include "client/python/binding/interpreter.hpp"
#include "proto/document.hpp"

namespace stoker::client {

/// Converts those members of a saved state that `example`, a state in JSON text, has too. The others are
/// ignored, since they may be large, and the user may have added entries of any type.
proto::Document known_members(nb::handle state, std::string_view example);

/// Adds Cursor, and the functions of saved_state.hpp and provenance.hpp in client/src/order, to the module.
void bind_states(nb::module_& module);

}  // namespace stoker::client
