#pragma once

#include <string>
#include <vector>

namespace stoker::bench {

/// Returns the CPU seconds per image that libjpeg-turbo alone takes to decode a random resized crop from
/// memory, skipping all that it can. It goes over the files `passes` times.
double crop_decode_seconds(const std::vector<std::string>& jpegs, int passes);

}  // namespace stoker::bench
