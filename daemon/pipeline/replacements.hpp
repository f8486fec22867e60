#pragma once

#include <cstdint>

#include "common/ring/worker.hpp"

namespace stoker::daemon {

/// How many replacements a row tries before its bad sample kills the queue after all.
inline constexpr std::uint32_t kReplacementAttempts = 64;

/// A sample to put in the place of bad sample `id`, whose row draws from `key`. It is another one, where
/// there is another. The stream for a seed never changes, so neither may this.
inline std::int64_t choose_replacement(std::uint64_t key, std::uint32_t attempt, std::int64_t id,
                                       std::uint64_t count) {
  constexpr std::uint64_t kReplacement = common::derive(0, "stand-in");
  const std::uint64_t offset =
      1 + common::Draws(common::derive(key ^ kReplacement, attempt)).below(count - 1);
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(id) + offset) % count);
}

/// Where a claim's slot records, for each row, its replacement or kNoReplacement.
inline std::int64_t* replacements_of(const common::Claim& claim, common::Extents& extents) {
  return reinterpret_cast<std::int64_t*>(extents.of(claim.slot).data.get() +
                                         proto::replacements_offset(claim.ticket));
}

}  // namespace stoker::daemon
