#pragma once

#include <sys/types.h>

// Terminals and schedulers send SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2 to every process of a job, whose
// trainer may still want batches. Templates and workers survive them. The processes that a dataset starts
// do not, since the dataset relies on those signals to end them.

namespace stoker::daemon {

/// Blocks those signals and the stack signal, for a process that is about to exec. It does not allocate.
void block_job_signals();

/// Makes this process survive them, and unblocks every signal. A child that it forks gets back the
/// handlers that there were before.
void survive_job_signals();

/// Forks a child that survives them too.
pid_t fork_surviving_job_signals();

}  // namespace stoker::daemon
