#pragma once

#include <cstdint>
#include <vector>

namespace stoker::proto {

/// The resource limits and priorities that a child inherits from its parent, in the form that the system
/// calls use.
struct Limits {
  std::vector<std::uint64_t> soft;  ///< The rlimits, in the order that common/limits.cpp lists them.
  std::vector<std::uint64_t> hard;
  std::int32_t nice = 0;
  std::int32_t scheduling_policy = 0;
  std::int32_t scheduling_priority = 0;
  std::int32_t io_priority = 0;
  std::int32_t oom_score_adj = 0;
  std::uint32_t umask = 0;
  std::int32_t memory_policy = 0;
  std::vector<std::uint64_t> memory_nodes;  ///< A mask of the NUMA nodes that the memory policy names.
};

}  // namespace stoker::proto
