#pragma once

#include <sys/socket.h>

#include <filesystem>

#include "common/fd.hpp"

namespace stoker::common {

// Sockets are non-blocking and close-on-exec, and their paths may be longer than sockaddr_un allows.

/// On failure it gives no descriptor, with errno set.
Fd connect_to(const std::filesystem::path& path);

/// Replaces any socket at `path`, so the caller must hold the lock on it. Throws std::system_error.
Fd listen_at(const std::filesystem::path& path);

// A path's alias is an abstract socket whose name is derived from the path. It has no file that could be
// deleted. It has no permissions either, so any user may bind it or connect to it, and each end must check
// the other's uid.

/// Gives no descriptor unless a process of this user listens there.
Fd connect_to_alias(const std::filesystem::path& path);

/// On failure it gives no descriptor.
Fd listen_at_alias(const std::filesystem::path& path);

/// Throws std::system_error.
std::pair<Fd, Fd> socket_pair();

/// Who made the other end.
ucred peer_of(int socket);

}  // namespace stoker::common
