"""Which of a job's ranks this process is, and so which share of the batches a Loader takes."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterable
from typing import Any

from .._client import Stream, launched_shard
from .._shared.errors import SpecError
from .._shared.libraries import imported

Shard = tuple[int, int]


def process_group() -> Any:
    """torch.distributed, once it has joined this process to others; else None."""
    group: Any = imported("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None


def _group_shard() -> Shard | None:
    """This process's position among those that get different batches, or None if it is alone.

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
    return _group_shard() or launched_shard()


def samplers_in(sampler: Any) -> tuple[Any, Any]:
    """A Loader's sampler or batch sampler, and the sampler that it wraps or None."""
    return sampler, getattr(sampler, "sampler", None)


def sampler_rank(samplers: Iterable[Any]) -> int:
    """A DistributedSampler's, and else 0. Ranks that are to get the same batches have the same."""
    ranks = (getattr(sampler, "rank", 0) for sampler in samplers if hasattr(sampler, "num_replicas"))
    return next((int(rank) for rank in ranks if isinstance(rank, numbers.Integral)), 0)


class Ranks:
    """A Loader's `shard` option. A trainer may make the ranks after its user has made the loader, so they
    are looked for again before each pass. It raises SpecError where all would get the same batches.
    """

    def __init__(self, option: Any, iterable: bool, sampler: Any, shared: bool) -> None:
        self.shard: Shard = (0, 1)
        """The (rank, world_size) that the plan uses."""
        self.packed = False
        self.option = option
        """To open the queue with."""
        self._named = option is not None and not isinstance(option, str)
        self._iterable = iterable
        self._sampler = sampler
        self._shared = shared
        self._settled = self._named
        self._stream: Stream | None = None
        if iterable or (sampler is not None and option is not None):
            pair = option if isinstance(option, tuple | list) and option else current_shard()
            self._refuse_to_split(pair[-1])
        elif sampler is None and not self._named and (shard := _group_shard()):
            self._require_option(shard[1])
            if option == "auto":
                self.option = shard

    def attach(self, stream: Stream) -> None:
        """Takes the stream that was opened with `option`, and the shard that it resolved that to."""
        self._stream = stream
        self.shard = stream.opened_shard()

    def follow_group(self) -> None:
        if self._settled or (shard := _group_shard()) is None:
            return
        if self._stream is not None:
            self._require_option(shard[1])
        if self._sampler is None or self.option is not None:
            self._take(shard, packed=False)

    def join(self, shard: Shard, packed: bool) -> None:
        """Takes that share for good, unless the user has named one. For `packed`, see Stream.reshard."""
        self._take(shard, packed)
        self._settled = True

    def _take(self, shard: Shard, packed: bool) -> None:
        if self._stream is not None:
            shard = self.shard if self._named else shard
            packed = packed and shard[1] > 1
            if (shard, packed) != (self.shard, self.packed):
                if self._shared:
                    raise SpecError(
                        "share cannot be used where a trainer splits the loader among ranks after it is made"
                    )
                self._stream.reshard(*shard, packed)
                self.shard, self.packed = shard, packed
        elif not self._named and (self._iterable or self.option is not None):
            self._refuse_to_split(shard[1])
        self.require_sharded_sampler(shard[1])

    def require_sharded_sampler(self, ranks: int) -> None:
        """For trainers whose users are used to having a sampler sharded for them."""
        sharded = any(hasattr(sampler, "num_replicas") for sampler in samplers_in(self._sampler))
        if self._sampler is not None and ranks > 1 and not self._named and not sharded:
            raise SpecError(
                f"the loader's sampler would give all {ranks} ranks the same batches. Use a "
                "DistributedSampler; or, if yours takes its own share, set shard=(0, 1)."
            )

    def _refuse_to_split(self, ranks: Any) -> None:
        if ranks == 1:
            return
        if self._iterable:
            raise SpecError(
                "an iterable cannot be split among ranks: have it take its own share, and set shard=(0, 1)"
            )
        raise SpecError("shard cannot be used with sampler or batch_sampler, which must take its own share")

    def _require_option(self, ranks: int) -> None:
        if self.option is None and ranks > 1:
            raise SpecError(
                f"shard is not set, but this is one of several ranks (torch.distributed has {ranks}), which "
                'would all get the same batches. Set shard to "auto"; or to (0, 1), if that is what you want.'
            )
