#pragma once

#include "common/clock.hpp"

namespace stoker::daemon {

/// An idle worker shows a heartbeat several times in each timeout, so that a stopped one stands out.
inline common::Seconds idle_heartbeat_interval(common::Seconds timeout) {
  return std::min(common::Seconds(1), timeout / 4);
}

}  // namespace stoker::daemon
