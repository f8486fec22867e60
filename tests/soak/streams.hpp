#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/soak/trainers.hpp"

namespace stoker::soak {

/// Readers repeat this many epochs, so that one short undisturbed run gives the answers for a soak of any
/// length.
inline constexpr std::uint64_t kEpochs = 16;

/// A spec, and the digests that an undisturbed run of it gave.
struct Stream {
  std::string name;
  Spec spec;
  std::vector<std::vector<std::uint64_t>> batches{};  ///< The batches' digests, by epoch and step.
  std::vector<std::uint64_t> fetches{};               ///< The digests of fetch_in(), by epoch.

  /// Returns a digest of a batch's ids, validity, shapes and values.
  [[nodiscard]] std::uint64_t digest(const Batch& batch) const;
};

/// Records one stream for each way in which a slot can be filled.
std::vector<Stream> record_streams(const test::Sandbox& sandbox);

/// Fetches the samples that go with an epoch. A pass over that epoch must be under way.
Batch fetch_in(Loader& loader, std::uint64_t epoch);

}  // namespace stoker::soak
