#pragma once

#include "client/python/binding/interpreter.hpp"
#include "client/src/order/saved_state.hpp"

namespace stoker::client {

/// Returns the whole numbers of an iterable, an array or a tensor. Raises SpecError for any other item.
Ids to_ids(nb::handle values);

/// Returns the same for a sampler's keys, or nothing if they are not all whole numbers of 64 bits.
std::optional<Ids> try_to_ids(nb::handle keys);

}  // namespace stoker::client
