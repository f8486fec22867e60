#include "client/src/order/ranks.hpp"

#include <algorithm>
#include <array>

#include "common/paths.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using proto::concat;

/// The variables in which a launcher gives a process its rank and the number of ranks.
struct RankVariables {
  const char* rank;
  const char* size;
  /// Whether they count only where `shard` is "auto". Programs under these launchers may divide their data
  /// themselves and leave `shard` out, and must not be refused for it.
  bool only_for_auto = false;
};

/// The innermost launcher comes first, since srun often starts torchrun. Ray Train sets torchrun's variables.
/// SLURM_NTASKS is not used, because sbatch sets it for its single process too.
constexpr std::array<RankVariables, 7> kVariables{{
    {"RANK", "WORLD_SIZE"},
    {"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", true},
    {"HOROVOD_RANK", "HOROVOD_SIZE", true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", true},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}};

/// How launchers tell a rank the number of ranks on its machine.
constexpr std::array kLocalSizeVariables{
    "LOCAL_WORLD_SIZE",            // torchrun, Ray Train and Accelerate
    "LOCAL_SIZE",                  // DeepSpeed
    "HOROVOD_LOCAL_SIZE",          // Horovod over Gloo
    "PADDLE_LOCAL_SIZE",           // Paddle
    "BYTEPS_LOCAL_SIZE",           // BytePS
    "OMPI_COMM_WORLD_LOCAL_SIZE",  // Open MPI
    "MPI_LOCALNRANKS",             // MPICH and Intel MPI
    "MV2_COMM_WORLD_LOCAL_SIZE",   // MVAPICH
    "PALS_LOCAL_SIZE",             // HPE's PALS
    "PMI_LOCAL_SIZE",              // Cray's PMI
};

std::size_t count_in(const char* variable) {
  return proto::whole_number<std::size_t>(common::environment(variable).value_or("")).value_or(0);
}

}  // namespace

std::optional<Launch> find_launch(bool for_auto) {
  for (const auto& [rank_name, size_name, only_for_auto] : kVariables) {
    if (only_for_auto && !for_auto) continue;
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
  const Launch launch = find_launch(spec.shard_by_launcher).value_or(Launch());
  if (spec.shard_by_launcher || launch.shard.world_size == 1) return launch.shard;
  throw proto::BadSpec(describe_missing_shard(launch.evidence));
}

std::string describe_missing_shard(std::string_view evidence) {
  return concat(
      "shard is not set, but this is one of several ranks (", evidence,
      "), which would all get the same batches. Set shard to \"auto\"; or to (0, 1), if that is what "
      "you want.");
}

std::uint32_t share_of_cpus(std::size_t usable) {
  std::size_t ranks = 1;
  for (const char* variable : kLocalSizeVariables) ranks = std::max(ranks, count_in(variable));
  std::size_t share = usable / ranks;
  // srun may have bound this task to its share already, so it is the step's CPUs that are divided.
  const std::size_t tasks = 1 + std::ranges::count(common::environment("SLURM_GTIDS").value_or(""), ',');
  if (const std::size_t cpus = count_in("SLURM_CPUS_ON_NODE"); tasks > 1 && cpus > 0)
    share = std::min(share, cpus / tasks);
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(share, 1, proto::kMaxWorkers));
}

}  // namespace stoker::client
