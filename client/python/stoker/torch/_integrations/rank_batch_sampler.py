"""One rank's share of a DataLoader's batches, in an order that depends on a seed alone."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DistributedSampler

from ..._trainer.ranks import Shard
from .._state.sampler_rng_state import SamplerRngState
from .._trainer.steps import batches_of

_READS_AT_ONCE = 256
"""Changing the generators over costs more than many reads of a sampler do."""


class RankBatchSampler:
    """A sampler over a loader's own. Each step takes the next batch for every rank, and ranks make equal
    numbers of steps. The tail is split as a Loader's is, `packed` or evenly.

    The loader's sampler never draws from the generators as the trainer has them, nor moves them.
    """

    def __init__(self, loader: Any, packed: bool) -> None:
        self.seed = 0
        self.tail_rows = -1
        """The real rows of all ranks in the last step, once that has been read."""
        self._loader = loader
        self._packed = packed
        self._batched = loader.batch_sampler is not None
        self._drops_tail = getattr(loader._index_sampler, "drop_last", False)
        self._rank, self._ranks = 0, 1

    def take(self, shard: Shard) -> None:
        if not any(
            isinstance(sampler, DistributedSampler) for sampler in SamplerRngState(self._loader).samplers
        ):
            self._rank, self._ranks = shard

    def __len__(self) -> int:
        return (len(self._loader) + (0 if self._drops_tail else self._ranks - 1)) // self._ranks

    def __iter__(self) -> Iterator[Any]:
        batches = self._drawn(self.seed)
        return batches if self._ranks == 1 else self._own(batches)

    def _drawn(self, seed: int) -> Iterator[Any]:
        origins = SamplerRngState(self._loader)
        states = origins.seeded(seed)
        batches = None
        while True:
            with origins.undisturbed():
                origins.set_states(states)
                if batches is None:
                    batches = batches_of(iter(self._loader._index_sampler), self._batched)
                read = list(itertools.islice(batches, _READS_AT_ONCE))
                states = origins.states(origins.names)
            yield from read if self._batched else (key for (key,) in read)
            if len(read) < _READS_AT_ONCE:
                return

    def _own(self, batches: Iterator[Any]) -> Iterator[Any]:
        first = step = list(itertools.islice(batches, self._ranks))
        while following := list(itertools.islice(batches, self._ranks)):
            yield step[self._rank]
            step = following
        if len(step) == self._ranks or (step and not self._drops_tail):
            yield self._of_tail(step, first)

    def _of_tail(self, step: list[Any], first: list[Any]) -> Any:
        """What is missing is made up from the `first` step."""
        rank, ranks = self._rank, self._ranks
        size = getattr(self._loader._index_sampler, "batch_size", None)
        if not isinstance(size, int) or any(len(batch) > size for batch in step):
            # Batches that are not cut by a count may not be cut again.
            self.tail_rows = sum(map(len, step)) if self._batched else len(step)
            return step[rank] if rank < len(step) else first[(rank - len(step)) % len(first)]
        keys = list(itertools.chain.from_iterable(step))
        self.tail_rows = len(keys)
        spare = itertools.cycle(itertools.chain.from_iterable(first))
        if self._packed:
            return list(itertools.islice(itertools.chain(keys, spare), rank * size, (rank + 1) * size))
        share, extra = divmod(len(keys), ranks)
        start = rank * share + min(rank, extra)
        return keys[start : start + share + (rank < extra)] or [next(spare)]
