"""Takes one rank's share of a DataLoader's batches, in an order that depends on a seed alone."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DistributedSampler

from ..._client import split_step
from ..._trainer.ranks import Shard
from .._state.sampler_rng_state import SamplerRngState
from .._trainer.steps import batches_of

_READS_AT_ONCE = 256
"""Swapping the generators' states costs more than many reads of a sampler do."""


class RankBatchSampler:
    """Wraps a loader's sampler, and gives this rank's batch of each step.

    Each step takes the next batch for every rank, and all ranks make the same number of steps. With `packed`,
    the last step's samples fill the first ranks' batches. Otherwise they are split evenly, as a Loader's are.

    The wrapped sampler draws from generators seeded by `seed`, and the trainer's draws are not affected.
    """

    def __init__(self, loader: Any, packed: bool) -> None:
        self.seed = 0
        self.tail_rows: int | None = None
        """The real rows of all ranks in the last step, once that has been read."""
        self._loader = loader
        self._packed = packed
        self._batched = loader.batch_sampler is not None
        self._drops_tail = getattr(loader._index_sampler, "drop_last", False)
        self._rank, self._ranks = 0, 1

    def set_shard(self, shard: Shard) -> None:
        """Chooses the share to take. A loader that has a DistributedSampler keeps all of its batches."""
        if not any(
            isinstance(sampler, DistributedSampler) for sampler in SamplerRngState(self._loader).samplers
        ):
            self._rank, self._ranks = shard

    def __len__(self) -> int:
        return (len(self._loader) + (0 if self._drops_tail else self._ranks - 1)) // self._ranks

    def __iter__(self) -> Iterator[Any]:
        batches = self._batches_of_all_ranks(self.seed)
        return batches if self._ranks == 1 else self._own_batches(batches)

    def _batches_of_all_ranks(self, seed: int) -> Iterator[Any]:
        rng_state = SamplerRngState(self._loader)
        states = rng_state.seeded(seed)
        batches = None
        while True:
            with rng_state.preserved():
                rng_state.set_states(states)
                if batches is None:
                    batches = batches_of(iter(self._loader._index_sampler), self._batched)
                read = list(itertools.islice(batches, _READS_AT_ONCE))
                states = rng_state.states(rng_state.names)
            yield from read if self._batched else (key for (key,) in read)
            if len(read) < _READS_AT_ONCE:
                return

    def _own_batches(self, batches: Iterator[Any]) -> Iterator[Any]:
        first = step = list(itertools.islice(batches, self._ranks))
        while following := list(itertools.islice(batches, self._ranks)):
            yield step[self._rank]
            step = following
        if len(step) == self._ranks or (step and not self._drops_tail):
            yield self._own_last_batch(step, first)

    def _own_last_batch(self, step: list[Any], first: list[Any]) -> Any:
        """Returns this rank's batch of the last step. Missing rows are taken from the `first` step."""
        rank, ranks = self._rank, self._ranks
        size = getattr(self._loader._index_sampler, "batch_size", None)
        if not isinstance(size, int) or any(len(batch) > size for batch in step):
            # A sampler with no fixed batch size may group its keys on purpose, so its batches stay whole.
            self.tail_rows = sum(map(len, step)) if self._batched else len(step)
            return step[rank] if rank < len(step) else first[(rank - len(step)) % len(first)]
        keys = list(itertools.chain.from_iterable(step))
        self.tail_rows = len(keys)
        spare = itertools.cycle(itertools.chain.from_iterable(first))
        if self._packed:
            return list(itertools.islice(itertools.chain(keys, spare), rank * size, (rank + 1) * size))
        start, rows = split_step(len(keys), size, rank, ranks, False)
        return keys[start : start + rows] or [next(spare)]
