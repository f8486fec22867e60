#pragma once

#include "proto/spec.hpp"
#include "proto/status.hpp"

namespace stoker::daemon {

/// Fills in a running queue's `bottleneck` and `diagnosis` from its other fields. `cpus` is the number of
/// CPUs that its workers may use.
void diagnose(proto::QueueStatus& status, const proto::Spec& spec, std::size_t cpus);

}  // namespace stoker::daemon
