#pragma once

#include <algorithm>
#include <cstdint>

#include "proto/spec.hpp"

// An epoch's *tail* is what is left of its samples when they no longer fill a batch on every rank.

namespace stoker::client {

/// Whether the tail makes a step of its own.
constexpr bool keeps_tail(proto::LastBatch rule) {
  return rule == proto::LastBatch::keep || rule == proto::LastBatch::pad;
}

constexpr std::uint64_t count_batches(std::uint64_t samples, std::uint64_t batch_size,
                                      proto::LastBatch rule) {
  return (samples + (keeps_tail(rule) ? batch_size - 1 : 0)) / batch_size;
}

/// The rows of a step that go to one rank.
struct RankRows {
  std::uint64_t first;
  std::uint64_t count;
};

/// Splits a step of `rows` samples among the ranks. They are split evenly, and the first ranks get what does
/// not divide. With `packed`, the first ranks get full batches instead.
constexpr RankRows split_step(std::uint64_t rows, std::uint64_t batch_size, proto::Shard shard, bool packed) {
  const auto before = [&](std::uint64_t rank) {
    if (packed) return std::min(rank * batch_size, rows);
    return rank * (rows / shard.world_size) + std::min(rank, rows % shard.world_size);
  };
  return {before(shard.rank), before(shard.rank + 1ULL) - before(shard.rank)};
}

}  // namespace stoker::client
