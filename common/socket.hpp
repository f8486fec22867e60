#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <vector>

#include "common/fd.hpp"

namespace stoker::common {

// Sockets are non-blocking and close-on-exec, and their paths may be longer than sockaddr_un allows.

/// Connects to the socket at `path`. On failure it returns an empty Fd with errno set.
Fd connect_to(const std::filesystem::path& path);

/// Listens at `path`. It replaces any socket there, so the caller must hold the socket's lock file. Throws
/// std::system_error.
Fd listen_at(const std::filesystem::path& path);

// A path's alias is an abstract socket whose name is derived from the path. It has no file that could be
// deleted. It has no permissions either, so any user may bind it or connect to it, and each end must check
// the other's uid.

/// Connects to the path's alias. Returns an empty Fd unless a process of this user listens there.
Fd connect_to_alias(const std::filesystem::path& path);

/// Listens at the path's alias. On failure it returns an empty Fd.
Fd listen_at_alias(const std::filesystem::path& path);

/// Returns two connected sockets. Throws std::system_error.
std::pair<Fd, Fd> socket_pair();

/// The most descriptors that one message can carry.
inline constexpr std::size_t kMaxFds = 8;

/// Sends what the socket takes without blocking, and returns what sendmsg does. The descriptors go with the
/// first byte.
std::ptrdiff_t send_some(int socket, std::string_view bytes, std::span<const int> fds);

/// Receives what has arrived, adds its descriptors to `fds`, and returns what recvmsg does. Throws BadMessage
/// if that makes too many.
std::ptrdiff_t receive_some(int socket, std::span<char> out, std::vector<Fd>& fds);

/// Returns the credentials of the process at the other end.
ucred peer_of(int socket);

}  // namespace stoker::common
