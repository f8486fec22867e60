#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker::daemon {

/// Returns the positions of some of the sizes, in rising order, whose sum comes as close to `room` as any can
/// without exceeding it. It prefers large sizes, since small ones fill later gaps better. No size may be 0.
///
/// The stream for a seed never changes, so neither may this choice.
std::vector<std::size_t> choose_best_fit(std::span<const std::uint64_t> sizes, std::uint64_t room);

}  // namespace stoker::daemon
