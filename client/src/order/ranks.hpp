#pragma once

#include <optional>
#include <string>

#include "proto/spec.hpp"

namespace stoker::client {

/// This process's rank among those that a launcher, such as torchrun, mpirun or srun, started.
struct Launch {
  proto::Shard shard;
  std::string evidence;  ///< "WORLD_SIZE=8"
};

/// From the environment. Nothing where no launcher shows in it. Throws BadSpec if what shows is absurd.
/// With `for_auto`, it also reads the variables of Horovod, Paddle and MVAPICH, as shard="auto" does.
std::optional<Launch> find_launch(bool for_auto = false);

/// The shard that the spec asks for. Throws BadSpec where it asks for none, and there are several ranks.
proto::Shard resolve_shard(const proto::Spec& spec);

/// How many of the CPUs that this process may use are its own, beside the other ranks on its machine.
std::uint32_t share_of_cpus(std::size_t usable);

}  // namespace stoker::client
