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

/// Makes this process the parent of the workers that its templates fork. Throws where the system could not
/// do that, or could not end them with it.
void become_subreaper();

/// Forks and execs a queue's template, with the client's directory, environment, affinity and limits, and
/// unless the queue is shared, its output. `fds` came with `open`. A Python template dumps its stack into
/// `stack_file`. It does not wait for the exec. Throws std::system_error.
Spawned spawn_template(const proto::Open& open, std::span<const common::Fd> fds, int stack_file);

/// Sends SIGKILL to a child that has not been reaped, and to its process group.
void kill_group(int pid);

/// A child that has ended, if there is one. What is left of its process group is killed.
std::optional<Exit> reap();

/// Whether some other process holds an fcntl lock on the file.
bool is_locked(int fd);

}  // namespace stoker::daemon
