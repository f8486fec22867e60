#pragma once

#include "common/clock.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Returns how often an idle worker shows a heartbeat, so that the supervisor can tell it from a stopped one.
/// Hundreds of workers may be idle, so heartbeats are rare: two fit into the silence that causes a warning.
/// They are at least a second apart, unless the timeout is so short that four of them would not fit into it.
inline common::Seconds idle_heartbeat_interval(common::Seconds timeout) {
  const common::Seconds half_warning(proto::warning_time(timeout.count()) / 2);
  return std::max(half_warning, std::min(common::Seconds(1), timeout / 4));
}

}  // namespace stoker::daemon
