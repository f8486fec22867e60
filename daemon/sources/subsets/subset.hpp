#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "daemon/sources/source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

using SampleIds = std::vector<std::uint64_t>;

/// Returns the option `source`. Throws BadSpec unless it describes one.
proto::Document inner_source_options(const proto::Arguments& arguments);

/// Returns a source whose sample i is the sample ids[i] of `source`. There must be at least one id, and all
/// must be in range.
std::unique_ptr<Source> make_subset(std::unique_ptr<Source> source, SampleIds ids);

/// Returns the ids for which `keeps` is true, in rising order. `keeps` may read from the source. `activity`
/// starts the reports of progress, as in "filtering". Throws FileChanged, and whatever `keeps` throws.
SampleIds scan_samples(Source& source, const std::function<bool(std::uint64_t id)>& keeps,
                       std::string_view activity, Reporter& reporter);

}  // namespace stoker::daemon
