#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/state.hpp"

// These are the saved states of every order but the plan, whose state is in proto/state.hpp. They have a
// version, an epoch, a position under the name "place", and the members of an identity.

namespace stoker::client {

inline constexpr const char* kNotASavedState = "the saved state must be what state_dict() gave";

using Ids = std::vector<std::int64_t>;
using StateMembers = std::vector<std::pair<std::string, proto::Document>>;
/// The members of a state that must be the same in the loader that resumes it. They are checked in turn.
using StateIdentity = StateMembers;

/// Returns the members with which a sampler's or an iterable's identity begins.
StateIdentity make_identity(std::string_view order, std::uint64_t fingerprint, std::uint64_t seed);

/// Returns a state as JSON text, which ends with the members of `more`.
std::string write_position(const StateIdentity& identity, const proto::Cursor& cursor,
                           const StateMembers& more = {});
/// Throws BadSpec if the state is damaged, is of a later version, or has another identity.
proto::Cursor read_position(const StateIdentity& identity, const proto::Document& state);

/// Returns the checksum of a sampler that has given this many batches, of which the last had these ids.
proto::IdsChecksum checksum_ids(std::uint64_t batches, std::span<const std::int64_t> ids);
/// Returns the checksum of the batch just before the cursor, or nothing if its ids are not known.
std::optional<proto::IdsChecksum> checksum_of(const proto::Cursor& cursor);
/// Throws BadSpec if both checksums are of the same batch, and differ. `advice` ends the error's first
/// sentence and says what to do.
void check_ids_repeat(const proto::IdsChecksum& saved, const proto::IdsChecksum& now,
                      std::string_view advice);

}  // namespace stoker::client
