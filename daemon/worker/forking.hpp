#pragma once

#include "proto/messages.hpp"

namespace stoker::daemon {

/// Forks twice, so that the worker becomes the child of the supervisor, which is a subreaper.
/// Returns the worker's pid, once it is that; or 0 in the worker.
int fork_worker();

/// The same, but the worker runs the template's command afresh, and finds `order` and the ring's
/// `segment` on its socket.
int exec_worker(const proto::Open& open, const proto::WorkerSetup& order, int segment, int stack_file);

bool has_other_threads();

}  // namespace stoker::daemon
