#pragma once

namespace stoker::daemon {

// LLVM's and Intel's OpenMP, which torch may use, create a file in /dev/shm for each process and each fork.
// This mark is named for the pid, and only exit() removes it. If a process is killed while it creates its
// mark, the file stays empty, and the next process with that pid dies of SIGBUS when it reads the file.

/// Removes the mark of a pid that no other process can have: that of a child which is not reaped yet, or of
/// the caller as it starts. It does not allocate.
void remove_openmp_mark(int pid);

/// Removes the marks of all this user's dead processes. This covers processes that another parent reaped,
/// whose pids are not known.
void remove_stale_openmp_marks();

/// Makes each forked child remove any old mark with its pid. Call it before OpenMP is loaded, since fork
/// handlers run in the order in which they were added.
void remove_openmp_marks_at_forks();

}  // namespace stoker::daemon
