#pragma once

#include <string>

#include "common/clock.hpp"

// A server may say that a client has used up its quota of requests, and when it gets a new one. All the
// threads of a process share what is known of that.

namespace stoker::daemon {

/// Notes that the quota with this name allows no request for `wait`.
void note_empty_quota(const std::string& quota, common::Seconds wait);

/// Returns how long it is until the quota allows a request, which is 0 unless it is used up.
common::Seconds time_until_quota(const std::string& quota);

}  // namespace stoker::daemon
