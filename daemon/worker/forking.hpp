#pragma once

#include "proto/messages.hpp"

namespace stoker::daemon {

/// Forks twice, so that the worker becomes the child of the supervisor, which is a subreaper. Returns 0 in
/// the worker. In the template it returns the worker's pid, once the supervisor is the worker's parent.
int fork_worker();

/// Like fork_worker, but the worker then execs the template's command. It receives `setup` and the ring's
/// `segment` on its socket.
int exec_worker(const proto::Open& open, const proto::WorkerSetup& setup, int segment, int stack_file);

bool has_other_threads();

}  // namespace stoker::daemon
