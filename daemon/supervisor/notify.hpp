#pragma once

#include <string_view>

namespace stoker::daemon {

/// Sends a state such as "READY=1" to the service manager at NOTIFY_SOCKET, if there is one, as sd_notify(3)
/// does. A failure is only logged, since the daemon works without the manager.
void notify_service_manager(std::string_view state);

}  // namespace stoker::daemon
