#pragma once

#include "common/clock.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Returns how often an idle worker shows a heartbeat, so that the supervisor can tell it from a stopped one.
/// That is twice in the time that causes a warning, and no more, since hundreds of workers may be idle. With
/// a short timeout it is once a second, or four times in the timeout.
inline common::Seconds idle_heartbeat_interval(common::Seconds timeout) {
  const common::Seconds half_warning(proto::warning_time(timeout.count()) / 2);
  return std::max(half_warning, std::min(common::Seconds(1), timeout / 4));
}

}  // namespace stoker::daemon
