#pragma once

// A Python dataset may start processes of its own, and SIGKILL of the supervisor ends only the template and
// the workers. So each Python queue has a cleanup process, which outlives the template by a moment.

namespace stoker::daemon {

/// The argument that makes stokerd a cleanup process.
inline constexpr const char* kCleanupFlag = "--cleanup";

/// Starts the cleanup process of the calling process, which must lead a session and have one thread.
void spawn_cleanup();

/// The life of that process. It waits for the session's leader to die, kills the rest of the session, and
/// removes the files that OpenMP has left. Returns its exit code.
int run_cleanup();

}  // namespace stoker::daemon
