#pragma once

#include "common/clock.hpp"

namespace stoker::daemon {

/// Returns how often an idle worker shows a heartbeat. That is several times in each timeout, so that the
/// supervisor can tell an idle worker from a stopped one.
inline common::Seconds idle_heartbeat_interval(common::Seconds timeout) {
  return std::min(common::Seconds(1), timeout / 4);
}

}  // namespace stoker::daemon
