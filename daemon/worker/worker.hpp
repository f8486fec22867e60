#pragma once

#include "common/ring/ring.hpp"
#include "daemon/pipeline/filler.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Runs a worker. It waits until the supervisor has registered it, and then claims, fills and publishes runs
/// until the queue ends.
void work(const common::Ring& ring, common::WorkerId id, Filler& filler, const proto::Spec& spec);

}  // namespace stoker::daemon
