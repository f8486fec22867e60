#pragma once

// A Python dataset may start processes of its own, but SIGKILL of the supervisor ends only the template and
// the workers. So each Python queue has a cleanup process, which kills the rest once the template has died.

namespace stoker::daemon {

/// The argument that makes stokerd a cleanup process.
inline constexpr const char* kCleanupFlag = "--cleanup";

/// Starts a cleanup process for the calling process, which must lead a session and have only one thread.
void spawn_cleanup();

/// The main function of a cleanup process. It waits for the session's leader to die, kills the rest of the
/// session, and removes the files that OpenMP has left. Returns the exit code.
int run_cleanup();

}  // namespace stoker::daemon
