#pragma once

#include <optional>
#include <string>

#include "proto/spec.hpp"

namespace stoker::client {

/// This process's rank among those that a launcher, such as torchrun, mpirun or srun, started.
struct Launch {
  proto::Shard shard;
  std::string evidence;  ///< The variable that shows the number of ranks, such as "WORLD_SIZE=8".
};

/// Reads the launcher's variables. Returns nothing if there are none, and throws BadSpec if they are invalid.
/// With `for_auto`, it also reads the variables of Horovod, Paddle and MVAPICH, as shard="auto" does.
std::optional<Launch> find_launch(bool for_auto = false);

/// Returns the shard that the spec asks for. Throws BadSpec if it asks for none and there are several ranks.
proto::Shard resolve_shard(const proto::Spec& spec);

/// Returns the message of that error. `evidence` says what shows the ranks.
std::string describe_missing_shard(std::string_view evidence);

/// Returns this rank's share of the usable CPUs, which it divides with the other ranks on its machine.
std::uint32_t share_of_cpus(std::size_t usable);

}  // namespace stoker::client
