#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace stoker::common {

/// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

/// STOKER_SOCKET, or a name in the user's runtime directory. Workers inherit the daemon's cgroup and
/// namespaces, so the name differs with the host, the Slurm job and the pid and mount namespaces.
std::filesystem::path socket_path();
/// The sockets that this user's daemons have bound beside that one; and unless STOKER_SOCKET is set, in the
/// other default directories. Their daemons may have died since.
std::set<std::filesystem::path> all_socket_paths();

/// STOKER_CACHE_DIR, or "stoker" in the user's XDG cache directory. It may not exist yet.
std::filesystem::path cache_directory();

}  // namespace stoker::common
