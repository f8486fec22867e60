#pragma once

#include "common/ring/ring.hpp"
#include "daemon/pipeline/filler.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// A worker's life: it waits to be admitted, and then claims, fills and publishes until the queue ends.
void work(const common::Ring& ring, common::WorkerId id, Filler& filler, const proto::Spec& spec);

}  // namespace stoker::daemon
