#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace stoker::common {

/// Returns the value of an environment variable, or nothing if it is unset or empty.
std::optional<std::string> environment(const char* name);

/// Returns the path of the daemon's socket: STOKER_SOCKET, or a name in the user's runtime directory. Workers
/// inherit the daemon's cgroup and namespaces, so the name depends on the host, the Slurm job and the pid and
/// mount namespaces.
std::filesystem::path socket_path();
/// Returns socket_path() and the sockets of this user's other daemons in the same directory. Unless
/// STOKER_SOCKET is set, it also searches the other default directories. Some of those daemons may have died.
std::set<std::filesystem::path> all_socket_paths();

/// Returns STOKER_CACHE_DIR, or "stoker" in the user's XDG cache directory. The directory may not exist yet.
std::filesystem::path cache_directory();

}  // namespace stoker::common
