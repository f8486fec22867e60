"""A DataLoader whose passes are numbered epochs, as a Loader's are.

Trainers resume by an epoch's number and a count of batches, and restore the global generators late or never.
So here an epoch's order and draws come from a seed and that number alone.
"""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset

from ..._client import LoaderLock
from ..._shared.errors import SpecError, StillWaiting
from ..._state.provenance import Evidence
from ..._trainer.epochs import EpochIterator, EpochReader, Epochs, NextEpoch
from ..._trainer.handover import locked, take_from
from ..._trainer.ranks import Shard, current_shard, process_group
from .._state.progress import Progress, length, with_own_dataset
from .._state.sampler_rng_state import SamplerRngState
from .._trainer.iterator import LoaderIterator
from .rank_batch_sampler import RankBatchSampler


def _derive(*numbers: int) -> int:
    """The stream for a seed never changes, so neither may this."""
    return int(np.random.SeedSequence(numbers).generate_state(1, np.uint64)[0]) >> 2


class _Batches(Iterator[Any]):
    """A DataLoader's batches, without the first `skipped`. `count` includes those."""

    def __init__(self, batches: Iterator[Any], skipped: int) -> None:
        self.count = 0
        self._batches = batches
        self._skipped = skipped

    def __next__(self) -> Any:
        batch = take_from(self._batches)
        self.count += 1
        if self.count <= self._skipped:
            raise StillWaiting
        return batch


class _SeededEpochs(Epochs):
    """Its place counts batches. Those before it are read again only of an iterable."""

    def __init__(self, loader: Any, seed: int, shard: Shard | None, packed: bool) -> None:
        super().__init__({"order": "prepared"})
        self.iterable = isinstance(loader.dataset, IterableDataset)
        self.batch_size = getattr(loader._index_sampler, "batch_size", None)
        self.shares = RankBatchSampler(loader, packed)
        self._loader = loader
        self._shard = shard
        self._seed = seed
        self._agreed = False
        self.has_begun = False
        """Whether a pass has begun, or a state with a fingerprint has been restored."""
        self._newest: weakref.ref[Any] | None = None
        # The copy has the same workers.
        self._inner = copy.copy(loader)
        vars(self._inner).update(_stoker_progress=Progress(), _iterator=None)
        if not self.iterable:
            vars(self._inner)["sampler" if loader.batch_sampler is None else "batch_sampler"] = self.shares
        self._agree_on_seed()

    def _agree_on_seed(self) -> None:
        if not self._agreed and (group := process_group()):
            seeds = [self._seed]
            group.broadcast_object_list(seeds, src=0)
            self._seed, self._agreed = seeds[0], True

    def _follow_ranks(self) -> int:
        """Gives this rank. Lightning makes its ranks only after its user has made the loaders."""
        rank, ranks = self._shard or current_shard()
        self.shares.take((rank, ranks))
        if ranks > 1:
            self._restored = Evidence()
        self._identity.update(
            samples=length(self._loader.dataset), global_batch=(self.batch_size or 1) * ranks
        )
        if self.iterable:
            self._identity.update(lanes=self._loader.num_workers, ranks=ranks)
        return rank

    def steps(self) -> int:
        self._follow_ranks()
        return len(self._inner)

    def save(self) -> dict[str, Any]:
        self._follow_ranks()
        return {**super().save(), "seed": str(self._seed)}

    def evidence(self) -> Evidence:
        return super().evidence() if (self._shard or current_shard())[1] == 1 else Evidence()

    def check(self, state: Any) -> None:
        self._follow_ranks()
        seed = state.get("seed") if isinstance(state, Mapping) else "0"
        if not isinstance(seed, str) or not seed.isdecimal():
            raise SpecError("the saved state must be what a prepared loader's state_dict() gave")
        super().check(state)

    def first_batch_for(self, state: Mapping[str, Any], epoch: int) -> Any:
        self._end_pass()
        with SamplerRngState(self._loader).undisturbed():
            trial = with_own_dataset(self._inner)
            return next(self._iterate(trial, int(state["seed"]), epoch, 0), None)

    def restore(self, state: Mapping[str, Any], evidence: Evidence) -> None:
        super().restore(state, evidence)
        self._seed = int(state["seed"])
        self.has_begun = "fingerprint" in state

    def _start(self) -> Iterator[Any]:
        self._agree_on_seed()
        self.has_begun = True
        place = self._position.place
        if self.iterable:
            return _Batches(self._iterate(self._inner, self._seed, self.epoch(), 0), place)
        return _Batches(self._iterate(self._inner, self._seed, self.epoch(), place), 0)

    def _iterate(self, inner: Any, seed: int, epoch: int, place: int) -> Iterator[Any]:
        rank = self._follow_ranks()
        for owner in (*SamplerRngState(self._loader).samplers, inner.dataset):
            if hasattr(owner, "set_epoch"):
                owner.set_epoch(epoch)
        # An older pass is over, but whoever still holds it would keep its workers from this one.
        if self._newest and isinstance(older := self._newest(), LoaderIterator):
            older._release()
        self.shares.seed = _derive(seed, epoch, 0)
        # Ranks that read all of one iterable, to keep a share each, must all see it in the same order.
        draws = _derive(seed, epoch, 1 if self.iterable and self._shard else 1 + rank)
        inner._stoker_progress.aim(inner, epoch, place, draws, self._restored)
        items: Iterator[Any] = iter(inner)
        self._newest = weakref.ref(items)
        return items

    def _after(self, items: Any, item: Any) -> dict[str, Any]:
        # A pass goes on after a batch that failed.
        progress = self._inner._stoker_progress
        if not self.iterable:
            return {"place": progress.place, "ids": progress.keys}
        self._first_batch = progress.first_batch
        return {"place": items.count}


class SeededLoader(EpochReader):
    """Without a `shard`, it follows torch.distributed or the launcher."""

    batch_sampler = None
    _epochs: _SeededEpochs

    def __init__(self, loader: Any, seed: int, shard: Shard | None = None, packed: bool = False) -> None:
        self._epochs = _SeededEpochs(loader, seed, shard, packed)
        self._iterable = self._epochs.iterable
        self.dataset = loader.dataset
        self.batch_size = self._epochs.batch_size
        self.sampler = NextEpoch()
        self._stoker_lock = LoaderLock()
        self._provenance = copy.copy(loader._stoker_provenance)
        self._provenance.resplits, self._provenance.own_share = True, self._iterable

    def __iter__(self) -> Iterator[Any]:
        return EpochIterator(self)

    @locked
    def __len__(self) -> int:
        return self._epochs.steps()

    def _add_provenance(self, state: dict[str, Any], text: str) -> None:
        # torch.distributed.checkpoint asks a checkpoint for every key of a loader that has not been read. The
        # first release's states of prepared loaders have no fingerprint.
        if self._epochs.has_begun:
            super()._add_provenance(state, text)

    def _tail_rows(self) -> int:
        return self._epochs.shares.tail_rows
