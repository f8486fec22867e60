#pragma once

namespace stoker::daemon {

// LLVM's and Intel's OpenMP, which torch may use, mark each process and each fork of it by a file in /dev/shm
// that is named for its pid. Only exit() removes it. A kill while it is being made leaves it empty, and
// whatever process gets that pid later dies of SIGBUS when it reads it.

/// For a child that is not reaped yet, so that the pid is still its own, or for a process that is starting.
/// It does not allocate.
void remove_openmp_mark(int pid);

/// Removes the marks of all this user's processes that have died. It is for those that someone else reaped,
/// whose ids are not known.
void remove_stale_openmp_marks();

/// Has each fork remove what was left under its pid. It must come before OpenMP is loaded, since handlers
/// run in the order in which they were added.
void remove_openmp_marks_at_forks();

}  // namespace stoker::daemon
