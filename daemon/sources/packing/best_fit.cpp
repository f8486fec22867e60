#include "daemon/sources/packing/best_fit.hpp"

#include <algorithm>
#include <boost/dynamic_bitset.hpp>

namespace stoker::daemon {

std::vector<std::size_t> choose_best_fit(std::span<const std::uint64_t> sizes, std::uint64_t room) {
  std::vector<std::size_t> candidates;
  for (std::size_t position = 0; position < sizes.size(); ++position) {
    if (sizes[position] <= room) candidates.push_back(position);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](std::size_t position) { return sizes[position]; });

  // This is the usual dynamic programme for a subset sum. Each sum remembers the size that first reached it.
  boost::dynamic_bitset<> reached(room + 1, 1);
  boost::dynamic_bitset<> added;
  std::vector<std::uint32_t> reached_by(room + 1);
  std::uint64_t best = 0;
  for (const std::size_t position : candidates) {
    if (best == room) break;
    added = reached;
    added <<= sizes[position];
    added -= reached;
    for (auto sum = added.find_first(); sum != boost::dynamic_bitset<>::npos; sum = added.find_next(sum)) {
      reached_by[sum] = static_cast<std::uint32_t>(position);
      best = std::max<std::uint64_t>(best, sum);
    }
    reached |= added;
  }

  std::vector<std::size_t> chosen;
  for (; best > 0; best -= sizes[chosen.back()]) chosen.push_back(reached_by[best]);
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace stoker::daemon
