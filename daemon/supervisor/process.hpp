#pragma once

#include <span>

#include "common/fd.hpp"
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

/// Asks a client's snapshot to start the queue's template. The pid is the snapshot's, since the template has
/// yet to send its own.
Spawned request_template(const proto::Open& open, std::span<const common::Fd> fds, int stack_file,
                         bool keep_snapshot);

/// Returns whether another process holds an fcntl lock on the file.
bool is_locked(int fd);

}  // namespace stoker::daemon
