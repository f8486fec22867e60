#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proto/arguments.hpp"
#include "proto/document.hpp"
#include "proto/lanes.hpp"

namespace stoker::proto {

/// The version of saved states. Every later release reads every earlier version.
inline constexpr std::int64_t kStateVersion = 1;

/// What decides a plan's sequence of samples, apart from how it is cut into batches and ranks.
struct StreamIdentity {
  std::uint64_t samples = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t seed = 0;
  bool shuffle = false;
  std::uint64_t shuffle_block = 1;
};

/// Shows whether a sampler that is read again gives the same ids.
struct IdsChecksum {
  std::uint64_t batches = 0;  ///< How many batches the sampler had given.
  std::uint32_t crc = 0;      ///< The CRC-32 of the ids in the last of them.

  bool operator==(const IdsChecksum&) const = default;
};

/// A point in a stream, between two steps. Each kind of order uses the members that it needs, and the code
/// that moves cursors about reads only the epoch. A *carry* is the tail of the epoch before, which
/// last_batch="rollover" puts at the start of this one.
struct Cursor {
  std::uint64_t epoch = 0;
  /// How much of the epoch lies before the cursor: samples of all ranks for a plan, batches for a sampler
  /// and for a stream, and turns for an iterable's lanes.
  std::uint64_t position = 0;
  std::uint64_t carry = 0;                  ///< The number of samples in a plan's carry.
  std::vector<std::int64_t> carried_ids{};  ///< The ids in a sampler's carry.
  std::vector<std::int64_t> last_ids{};     ///< The ids of a sampler's batch just before the cursor.
  std::optional<IdsChecksum> checksum{};    ///< In a restored cursor, this takes the place of last_ids.
  LaneCursors lanes{};                      ///< Where a stream's lanes are.

  bool operator==(const Cursor&) const = default;
};

/// Throws BadSpec if a saved state of any kind is of a later version.
void check_state_version(const Arguments& saved);

/// Returns a plan's saved state.
Document write_state(const StreamIdentity& stream, const Cursor& cursor);

/// Reads a plan's saved state. Throws BadSpec if it is damaged, is of a later version, or belongs to another
/// stream.
Cursor read_state(const Document& state, const StreamIdentity& stream);

}  // namespace stoker::proto
