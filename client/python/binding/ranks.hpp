#pragma once

#include "client/python/binding/interpreter.hpp"

namespace stoker::client {

/// Adds RankPolicy, launched_shard and split_step to the module.
void bind_ranks(nb::module_& module);

}  // namespace stoker::client
