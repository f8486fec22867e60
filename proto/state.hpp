#pragma once

#include <cstdint>

#include "proto/arguments.hpp"
#include "proto/document.hpp"

namespace stoker::proto {

/// Of saved states. Every later release reads every earlier version.
inline constexpr std::int64_t kStateVersion = 1;

/// What a stream is made of, apart from how it is cut into batches and ranks.
struct StreamIdentity {
  std::uint64_t samples = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t seed = 0;
  bool shuffle = false;
  std::uint64_t shuffle_block = 1;
};

/// A place in a stream, between two steps.
struct Cursor {
  std::uint64_t epoch = 0;
  std::uint64_t position = 0;  ///< How many of the epoch's samples lie before it, on all ranks.
  std::uint64_t carry = 0;     ///< How many samples rolled over to lead the epoch.

  bool operator==(const Cursor&) const = default;
};

/// Throws BadSpec if a saved state of any kind is of a later version.
void check_state_version(const Arguments& saved);

Document write_state(const StreamIdentity& stream, const Cursor& cursor);

/// Throws BadSpec if the state is damaged, is of a later version, or is another stream's.
Cursor read_state(const Document& state, const StreamIdentity& stream);

}  // namespace stoker::proto
