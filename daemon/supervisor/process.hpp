#pragma once

#include <optional>
#include <span>

#include "common/fd.hpp"
#include "daemon/supervisor/queue_machine.hpp"
#include "proto/messages.hpp"

namespace stoker::daemon {

/// The argument that makes stokerd a template process.
inline constexpr const char* kTemplateFlag = "--template";

struct Spawned {
  int pid = 0;
  common::Fd control;
};

/// Makes this process the parent of the workers that its templates fork. Throws if the system cannot do that,
/// or cannot kill the workers when this process dies.
void become_subreaper();

/// Forks and execs a queue's template, without waiting for the exec. The template gets the client's
/// directory, environment, affinity and limits. It also gets the client's output, unless the queue is shared.
/// `fds` are the descriptors that came with `open`. A Python template dumps its stack into `stack_file`.
/// Throws std::system_error.
Spawned spawn_template(const proto::Open& open, std::span<const common::Fd> fds, int stack_file);

/// Sends SIGKILL to a child that has not been reaped, and to its process group.
void kill_group(int pid);

/// Reaps one child that has ended, if there is one, and kills the rest of its process group.
std::optional<Exit> reap();

/// Returns whether another process holds an fcntl lock on the file.
bool is_locked(int fd);

}  // namespace stoker::daemon
