"""A DataLoader whose passes are numbered epochs, as a Loader's are.

Trainers resume by an epoch's number and a count of batches, and restore the global generators late or never.
So here an epoch's order and draws come from a seed and that number alone.
"""

import copy
import json
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset

from ..._client import Cursor, Epochs, LoaderLock, read_state, write_state
from ..._shared.errors import SpecError, StillWaiting
from ..._state.lane_states import LaneStates
from ..._state.provenance import Evidence
from ..._trainer.callers import is_replacing_sampler
from ..._trainer.epochs import EpochIterator, EpochReader, NextEpoch
from ..._trainer.handover import locked, take_from
from ..._trainer.ranks import Shard, current_shard, process_group
from .._state.progress import Progress, lane_states_for, length, with_own_dataset
from .._state.sampler_rng_state import SamplerRngState
from .._trainer.iterator import LoaderIterator
from .rank_batch_sampler import RankBatchSampler

_TURNS_KEPT = 4


def _generator_seed(*numbers: int) -> int:
    """Mixes numbers into a seed for torch's generators. Every prepared loader's stream depends on this."""
    return int(np.random.SeedSequence(numbers).generate_state(1, np.uint64)[0]) >> 2


class SeededLoader(EpochReader):
    """What `stoker.torch.prepare` makes of a DataLoader. Each pass is the next epoch of this rank's share.

    Without a `shard`, it follows torch.distributed or the launcher. Its position counts batches, and only an
    iterable with no state of its own has to make those again to resume.
    """

    batch_sampler = None
    _lane_states: LaneStates | None = None
    _turns: deque[tuple[int, int, int]] | None = None
    """For an iterable's last batches: the epoch, the position, and the inner loader's position."""

    def __init__(self, loader: Any, seed: int, shard: Shard | None = None, packed: bool = False) -> None:
        self.batch_size = getattr(loader._index_sampler, "batch_size", None)
        self.sampler = NextEpoch()
        self._stoker_lock = LoaderLock()
        self._epochs = Epochs()
        self._iterable = isinstance(loader.dataset, IterableDataset)
        self._provenance = copy.copy(loader._stoker_provenance)
        self._provenance.resplits, self._provenance.own_share = True, self._iterable
        self._loader = loader
        self._shard = shard
        self._seed = seed
        self._seed_is_agreed = False
        self._saves_provenance = False
        self._newest_pass: weakref.ref[Any] | None = None
        self._rank_sampler = RankBatchSampler(loader, packed)
        # Passes read this copy, which has the same workers.
        self._inner = copy.copy(loader)
        vars(self._inner).update(_stoker_progress=Progress(), _iterator=None)
        if not self._iterable:
            vars(self._inner)["sampler" if loader.batch_sampler is None else "batch_sampler"] = (
                self._rank_sampler
            )
        self._agree_on_seed()

    @property
    def dataset(self) -> Any:
        """The dataset of the loader that was prepared."""
        if is_replacing_sampler():
            raise AttributeError("a prepared loader repeats its batches by itself")
        return self._loader.dataset

    def __iter__(self) -> Iterator[Any]:
        items = self._epochs.read(self._start)
        return EpochIterator(self, items, items)

    @locked
    def __len__(self) -> int:
        self._follow_ranks()
        return len(self._inner)

    @locked
    def load_state_dict(self, state: Any, strict: bool = True) -> None:
        """Makes the next pass go on from a saved position and seed, as Loader.load_state_dict does."""
        super().load_state_dict(state, strict)
        self._seed, self._saves_provenance = int(state["seed"]), "fingerprint" in state

    def _agree_on_seed(self) -> None:
        if not self._seed_is_agreed and (group := process_group()):
            seeds = [self._seed]
            group.broadcast_object_list(seeds, src=0)
            self._seed, self._seed_is_agreed = seeds[0], True

    def _follow_ranks(self) -> Shard:
        """Looks up the ranks again, since Lightning makes them only after its user has made the loaders."""
        shard = self._shard or current_shard()
        self._rank_sampler.set_shard(shard)
        return shard

    def _identity(self) -> dict[str, Any]:
        ranks = self._follow_ranks()[1]
        sizes = {"samples": length(self._loader.dataset), "global_batch": (self.batch_size or 1) * ranks}
        lanes = {"lanes": self._loader.num_workers, "ranks": ranks} if self._iterable else {}
        return {"order": "prepared", **sizes, **lanes}

    def _write_state(self) -> dict[str, Any]:
        cursor = self._epochs.cursor
        return {
            **json.loads(write_state(self._identity(), cursor.epoch, cursor.position)),
            "seed": str(self._seed),
        }

    def _write_provenance(self) -> str:
        # torch.distributed.checkpoint asks a checkpoint for every key of a loader that has not been read, and
        # the first release's states of prepared loaders have no fingerprint.
        if not self._saves_provenance:
            return "{}"
        if self._follow_ranks()[1] == 1:
            return super()._write_provenance()
        return self._provenance.save(Evidence(iterable=self._save_iterable_state()))

    def _inner_position(self) -> int | None:
        """Returns an iterable's position in turns of its lanes, if that is known."""
        cursor = self._epochs.cursor
        return next((turn for *at, turn in self._turns or () if at == [cursor.epoch, cursor.position]), None)

    def _save_iterable_state(self) -> Any:
        cursor, turn = self._epochs.cursor, self._inner_position()
        saved = self._lane_states.save(cursor.epoch, turn) if self._lane_states and turn else None
        return saved and [cursor.epoch, cursor.position, saved]

    def _load_iterable_state(self, saved: Any) -> None:
        self._lane_states = self._turns = None
        match saved:
            case [int(epoch), int(position), str(text)]:
                self._lane_states = lane_states_for(self._loader)
                self._turns = deque([(epoch, position, self._lane_states.load(text))], _TURNS_KEPT)

    def _read_state(self, state: Any) -> Cursor:
        seed = state.get("seed") if isinstance(state, Mapping) else "0"
        if not isinstance(seed, str) or not seed.isdecimal():
            raise SpecError("the saved state must be what a prepared loader's state_dict() gave")
        return read_state(state, self._identity())

    def _read_trial(self, state: Mapping[str, Any], epoch: int) -> Any:
        with SamplerRngState(self._loader).preserved():
            return next(self._iterate(with_own_dataset(self._inner), int(state["seed"]), epoch, 0), None)

    def _start(self) -> Iterator[Any]:
        self._agree_on_seed()
        self._saves_provenance = True
        cursor = self._epochs.cursor
        if not self._iterable:
            return _PassItems(
                self, self._iterate(self._inner, self._seed, cursor.epoch, cursor.position), 0, 0
            )
        turn = self._inner_position() or 0
        if not turn or self._lane_states is None or not any(self._lane_states.at(cursor.epoch, turn)):
            turn, self._lane_states, self._turns = 0, None, deque(maxlen=_TURNS_KEPT)
        batches = self._iterate(self._inner, self._seed, cursor.epoch, turn, self._lane_states)
        self._lane_states = self._inner._stoker_progress.record.lane_states
        return _PassItems(self, batches, cursor.position if turn else 0, cursor.position)

    def _iterate(
        self, inner: Any, seed: int, epoch: int, position: int, lane_states: LaneStates | None = None
    ) -> Iterator[Any]:
        rank, ranks = self._follow_ranks()
        for owner in (*SamplerRngState(self._loader).samplers, inner.dataset):
            if hasattr(owner, "set_epoch"):
                owner.set_epoch(epoch)
        # An older pass is over, but whoever still holds it would keep its workers from this one.
        if self._newest_pass and isinstance(older := self._newest_pass(), LoaderIterator):
            older._release()
        self._rank_sampler.seed = _generator_seed(seed, epoch, 0)
        # Ranks that read all of one iterable, to keep a share each, must all see it in the same order.
        draws = _generator_seed(seed, epoch, 1 if self._iterable and self._shard else 1 + rank)
        checksum = self._epochs.cursor.checksum if ranks == 1 else None
        inner._stoker_progress.seek(inner, epoch, position, draws, checksum, lane_states)
        batches: Iterator[Any] = iter(inner)
        self._newest_pass = weakref.ref(batches)
        return batches

    def _tail_rows(self) -> int | None:
        return self._rank_sampler.tail_rows


class _PassItems(Iterator[tuple[Any, int, Any]]):
    """Gives each batch of a pass, with the position after it and its keys.

    An iterable's pass begins after `start` batches, and `batches` begins after `count` of them.
    """

    def __init__(self, owner: SeededLoader, batches: Iterator[Any], count: int, start: int) -> None:
        self._owner = owner
        self._batches = batches
        self._start = start
        self._count = count

    def __next__(self) -> tuple[Any, int, Any]:
        batch = take_from(self._batches)
        progress = self._owner._inner._stoker_progress
        if not self._owner._iterable:
            # The position comes from the inner loader, since that also counts the batches that failed.
            return batch, progress.record.position, progress.record.keys
        self._count += 1
        if self._count <= self._start:
            raise StillWaiting
        if progress.first_batch and progress.first_batch[0] == progress.epoch:
            self._owner._first_batch = progress.first_batch
        assert self._owner._turns is not None
        self._owner._turns.append((progress.epoch, self._count, progress.record.position))
        return batch, self._count, ()
