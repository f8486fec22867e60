#pragma once

#include <string_view>

namespace stoker::daemon {

/// Tells the service manager at NOTIFY_SOCKET, if there is one, of a state such as "READY=1", as sd_notify(3)
/// does. A failure is logged, and no more: the daemon is of use all the same.
void notify_service_manager(std::string_view state);

}  // namespace stoker::daemon
