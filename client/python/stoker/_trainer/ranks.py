"""Finds out which of a job's ranks this process is. C++ decides what that means for a loader."""

import sys
from typing import Any

from .._client import RankPolicy, launched_shard
from .._shared.libraries import imported

Shard = tuple[int, int]


def process_group() -> Any:
    """Returns torch.distributed if it has been initialised, and otherwise None."""
    group: Any = imported("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None


def group_shard() -> Shard | None:
    """Returns this process's rank among those of torch.distributed that get different batches, or None.

    Lightning and torch's own spawn set no launcher's variables, so only this shows their ranks.
    """
    group = process_group()
    if not group or group.get_world_size() == 1:
        return None
    # Lightning's ModelParallelStrategy makes a device mesh whose "data_parallel" ranks get different batches.
    world = getattr(sys.modules.get("torch.distributed.distributed_c10d"), "_world", None)
    for subgroup in list(getattr(world, "pg_map", ())):
        if getattr(subgroup, "group_desc", "") == "mesh_data_parallel":
            return subgroup.rank(), subgroup.size()
    # DeepSpeed's AutoTP splits tensors among neighbouring ranks.
    tensor_group = getattr(sys.modules.get("deepspeed.utils.groups"), "_TENSOR_MODEL_PARALLEL_GROUP", None)
    together = tensor_group.size() if tensor_group else 1
    return group.get_rank() // together, group.get_world_size() // together


def current_shard() -> Shard:
    """Returns (rank, world_size) by torch.distributed, or else by the launcher's variables."""
    return group_shard() or launched_shard()


def shard_to_open(policy: RankPolicy, option: Any, planned: bool) -> Any:
    """Checks a Loader's `shard` option against the ranks so far, and returns what to open its queue with."""
    if policy.forbids_split:
        ranks = (option if isinstance(option, tuple | list) and option else current_shard())[-1]
        # The option has not been validated yet, and all that matters is whether it names several ranks.
        policy.check_opening(1 if ranks == 1 else 2)
    elif (
        planned
        and (option is None or (isinstance(option, str) and option == "auto"))
        and (shard := group_shard())
    ):
        policy.check_opening(shard[1])
        return None if option is None else shard
    return option
