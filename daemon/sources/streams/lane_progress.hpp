#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Says which of a list of samples a lane has given. It gives them in order, except that one may be held back
/// while up to 63 later ones pass it.
struct LaneProgress {
  std::uint64_t taken = 0;  ///< The position of the first sample that has not been given.
  std::uint64_t ahead = 0;  ///< Bit n is set if the sample n positions after that has been.

  /// Returns the first position below `count` whose sample is still to be given and is not in the batch.
  template <class IdAt>
  [[nodiscard]] std::optional<std::uint64_t> find_new(std::uint64_t count, const IdAt& id_at,
                                                      const IsInBatch& is_in_batch) const {
    for (unsigned bit = 0; bit < 64 && taken + bit < count; ++bit) {
      if ((ahead >> bit & 1U) == 0 && !is_in_batch(id_at(taken + bit))) return taken + bit;
    }
    return std::nullopt;
  }

  /// `position` must be `taken`, or a result of find_new().
  void take(std::uint64_t position) {
    ahead |= std::uint64_t{1} << (position - taken);
    const int run = std::countr_one(ahead);
    taken += run;
    ahead = run == 64 ? 0 : ahead >> run;
  }
};

}  // namespace stoker::daemon
