#pragma once

#include <vector>

#include "daemon/worker/length_scan.hpp"
#include "proto/messages.hpp"

namespace stoker::daemon {

/// Returns the length of each of a queue's `count` samples, from the cache directory if that has them.
/// `files` are those that the source has opened. A bad sample that is to be skipped gets the length
/// max_total. It then has a batch to itself, where any replacement fits. Throws BadSpec.
std::vector<double> find_lengths(const LengthScan& scan, std::uint64_t count,
                                 const proto::FileVersions& files);

}  // namespace stoker::daemon
