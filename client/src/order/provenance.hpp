#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/spec.hpp"
#include "proto/state.hpp"

// A saved state's *provenance* is what it knows about the dataset, the sampler and the ranks that it came
// from. It is JSON text inside a value that the state has anyway, because torch.distributed.checkpoint
// refuses a checkpoint that lacks one of a new loader's keys. A state without it is checked only by its other
// values.

namespace stoker::client {

/// One fact about a dataset or a sampler, such as "sampler.seed" with the value "0". A value that starts with
/// '#' is a digest.
struct Fact {
  std::string path;
  std::string value;
  bool counts_ranks = false;  ///< Whether the value is a number of ranks.
};

/// Describes a loader that saves or resumes a state.
struct LoaderFacts {
  proto::Shard process;         ///< This process's rank among those of the job.
  std::vector<Fact> dataset{};  ///< It is empty for a native source, which has a fingerprint instead.
  std::vector<Fact> samplers{};
  bool iterable = false;
  std::uint32_t hints = 0;  ///< A checksum of an iterable's paths and code, which may change harmlessly.
  bool resplits = false;  ///< Whether the loader's order checks for itself that it can resume on other ranks.
  bool own_share = true;  ///< Whether each rank may have been given a dataset of its own.
};

/// Checksums of what a loader has delivered. They are saved only on a single rank, since ranks would differ.
struct Evidence {
  struct FirstBatch {
    std::uint64_t epoch;
    std::string digest;
  };

  std::optional<FirstBatch> first_batch{};       ///< Only an iterable has this.
  std::optional<proto::IdsChecksum> last_ids{};  ///< Only a sampler has this.
};

/// What check_provenance has found.
struct Verdict {
  Evidence evidence{};
  std::string problem{};  ///< Why the loader would not resume exactly. It is empty if it would.
  std::vector<std::string> warnings{};
};

/// Reads an epoch's first batch from a copy of the iterable, and returns its digest. Returns nothing if the
/// iterable cannot be copied.
using DigestFirstBatch = std::function<std::optional<std::string>(std::uint64_t epoch)>;

std::string write_provenance(const LoaderFacts& loader, const Evidence& evidence);

/// Compares a state's provenance, which may be empty, with a loader. `begun` says that the state is from the
/// middle of an epoch. Throws BadSpec if the text is damaged.
Verdict check_provenance(const LoaderFacts& loader, std::string_view text, bool begun,
                         const DigestFirstBatch& digest_first_batch = {});

}  // namespace stoker::client
