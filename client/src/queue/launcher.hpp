#pragma once

#include <optional>
#include <string>

#include "client/src/queue/hooks.hpp"

namespace stoker::client {

/// Returns STOKER_DAEMON, or else the stokerd that was installed with this library or Python package, or else
/// a name to look up in PATH.
std::string find_daemon();

/// Runs stokerd in the background, and waits until it listens. With `leave_when_idle`, it does not stay
/// for long after its last client. Returns its error message if it could not start, for example because
/// another daemon has just taken the socket. Throws DaemonUnavailable if there is no stokerd to run.
std::optional<std::string> launch_daemon(bool leave_when_idle, const Hooks& hooks);

}  // namespace stoker::client
