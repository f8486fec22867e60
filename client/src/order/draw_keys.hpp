#pragma once

#include <cstdint>

#include "common/random.hpp"

// A sample's random draws come from its ticket's key and from its position, which is the ticket's position
// plus its row. This file defines every key and every first position. The stream for a seed never changes, so
// no value here may.

namespace stoker::client {

/// Returns the key of an epoch's batches. A plan's positions count the samples of all ranks, from 0.
constexpr std::uint64_t epoch_key(std::uint64_t seed, std::uint64_t epoch) {
  constexpr std::uint64_t kStream = common::derive(0, "stream");
  return common::derive(common::derive(seed, kStream), epoch);
}

/// Returns the key of a fetch, whose rows draw by their sample ids in place of positions.
constexpr std::uint64_t fetch_key(std::uint64_t seed, std::uint64_t epoch) {
  constexpr std::uint64_t kFetch = common::derive(0, "fetch");
  return common::derive(common::derive(seed, kFetch), epoch);
}

/// Returns the position of the first sample that a rank's sampler gives in an epoch. Each rank has a range of
/// positions to itself, so that ranks with one seed draw differently.
constexpr std::uint64_t first_sampler_position(std::uint64_t rank) { return rank << 40U; }

/// Returns the position of the item with this index in a lane.
constexpr std::uint64_t lane_position(std::uint64_t lane, std::uint64_t index) {
  return (lane << 48U) + index;
}

/// Returns the key of one pass over a stoker.torch.DataLoader, whose positions count from 0. `base_seed` is
/// what torch drew for the workers. Persistent workers keep it, and ranks may draw the same one, so the key
/// also depends on the number of earlier passes with that seed, and on the sampler's rank.
constexpr std::uint64_t torch_pass_key(std::uint64_t base_seed, std::uint64_t earlier_passes,
                                       std::uint64_t rank) {
  const std::uint64_t seed = base_seed + (earlier_passes + (rank << 32U)) * common::kGoldenRatio;
  return epoch_key(seed & INT64_MAX, 0);
}

}  // namespace stoker::client
