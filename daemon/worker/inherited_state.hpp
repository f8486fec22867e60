#pragma once

#include <vector>

// A copy of the trainer inherits state that suits one process, but not several workers.

namespace stoker::daemon {

/// The regular files that this process has open for reading, apart from its standard output and error.
class ReadableFiles {
 public:
  ReadableFiles();

  /// Opens each file again, under its number and at its offset. The offsets are then this process's own, so
  /// another process's seeks and reads do not move them.
  void reopen() const;

 private:
  std::vector<int> fds_;
};

/// Gives one thread to each OpenMP and BLAS library that is loaded, as the environment of a fresh worker
/// does.
void use_one_compute_thread();

}  // namespace stoker::daemon
