#pragma once

#include <sys/types.h>

// Terminals and cluster schedulers send SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2 to every process of a
// job. The trainer may still want batches after such a job signal, so templates and workers survive it. The
// processes that a dataset starts do not, since the dataset relies on those signals to end them.

namespace stoker::daemon {

/// Blocks the job signals and the stack signal, for a process that is about to exec. It does not allocate.
void block_job_signals();

/// Makes this process survive the job signals, and unblocks every signal. A child that it forks gets the
/// earlier handlers back.
void survive_job_signals();

/// Forks a child that survives the job signals too.
pid_t fork_surviving_job_signals();

}  // namespace stoker::daemon
