#pragma once

#include <optional>

#include "common/clock.hpp"
#include "proto/messages.hpp"

// The parent of a queue's workers uses these to end them. That is the supervisor, or a forked template.

namespace stoker::daemon {

/// How long to wait for a process to die of SIGKILL. One that is stuck in the kernel is reaped whenever it
/// does die.
inline constexpr common::Seconds kKillTimeout(5);

/// Sends SIGKILL to a process that has not been reaped, and to its process group.
void kill_group(int pid);

/// Sends SIGKILL to the processes of a session, except the caller. Returns whether any was still alive.
bool kill_session(int session);

/// Kills the other processes of the caller's session, and waits until they have died.
void end_rest_of_session();

/// Reaps one child that has ended, if there is one, and kills the rest of its process group.
std::optional<proto::Exit> reap();

/// Describes the end of a process whose status is that which waitpid gives.
proto::Exit exit_from_status(int pid, int status);

}  // namespace stoker::daemon
