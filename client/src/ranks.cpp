#include "client/src/ranks.hpp"

#include <array>

#include "common/paths.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using proto::concat;

/// Innermost first, since srun often starts torchrun. Ray Train sets torchrun's variables. sbatch sets
/// SLURM_NTASKS for its one process too, so only a step's count will do.
constexpr std::array<std::pair<const char*, const char*>, 4> kVariables{{
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}};

}  // namespace

std::optional<Launch> find_launch() {
  for (const auto& [rank_name, size_name] : kVariables) {
    const auto rank = common::environment(rank_name);
    const auto size = common::environment(size_name);
    if (!rank || !size) continue;
    const std::string evidence = concat(size_name, "=", *size);
    const auto own = proto::whole_number<std::uint32_t>(*rank);
    const auto all = proto::whole_number<std::uint32_t>(*size);
    if (own && all && *own < *all && *all <= proto::kMaxRanks) return Launch{{*own, *all}, evidence};
    throw proto::BadSpec(concat("shard: ", rank_name, "=", *rank, " and ", evidence,
                                " name no rank; set shard to (rank, world_size)"));
  }
  return std::nullopt;
}

proto::Shard resolve_shard(const proto::Spec& spec) {
  if (spec.shard) return *spec.shard;
  const Launch launch = find_launch().value_or(Launch());
  if (spec.shard_by_launcher || launch.shard.world_size == 1) return launch.shard;
  throw proto::BadSpec(concat("shard is not set, but this is one of several ranks (", launch.evidence,
                              "), which would all get the same batches. Set shard to \"auto\"; or to (0, 1), "
                              "if that is what you want."));
}

}  // namespace stoker::client
