#pragma once

#include <csignal>

// This file defines what a template or a worker inherits from the process that starts it.

namespace stoker::daemon {

/// The descriptor of a template's socket to the supervisor.
inline constexpr int kControlFd = 3;
/// The descriptor from which a Python template reads its pickled job.
inline constexpr int kJobFd = 4;
/// The descriptor of the file that records which modules a Python queue has imported.
inline constexpr int kModulesFd = 5;
/// The descriptor into which a Python template or worker dumps its stack. It is the highest of these.
inline constexpr int kStackFd = 6;

/// Returns the signal that makes a Python template or worker dump its stack. It is a real-time signal, which
/// datasets are unlikely to use.
inline int stack_signal() { return SIGRTMIN + 3; }

}  // namespace stoker::daemon
