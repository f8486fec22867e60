"""The methods that a Loader and a prepared loader share. C++ keeps their position."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._client import Cursor, Epochs, LoaderLock, Pass
from .._shared.errors import SpecError
from .._state.provenance import Evidence, Provenance
from .._state.rank_states import state_for_caller, without_gathering
from .callers import is_overfitting
from .handover import BatchIterator, Offer, locked


def _as_epoch(value: Any) -> int:
    if operator.index(value) < 0:
        raise SpecError(f"epoch must be 0 or more, not {value}")
    return operator.index(value)


class NextEpoch:
    """A loader's `sampler`, for code that calls `loader.sampler.set_epoch` as it would under torch."""

    _epoch: int | None = None

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch. As with a DistributedSampler, the pass under way goes on."""
        self._epoch = _as_epoch(epoch)


class EpochReader:
    """The base of a loader whose passes are numbered epochs."""

    _epochs: Epochs
    _stoker_lock: LoaderLock
    _provenance: Provenance
    _first_batch: tuple[int, str] | None = None
    """For an iterable, the latest epoch and the digest of its first batch."""
    sampler: NextEpoch

    def __bool__(self) -> bool:
        # Otherwise `if loader:` would call __len__, which raises for some loaders.
        return True

    @property
    @locked
    def epoch(self) -> int:
        """The epoch that the loader is in, counted from 0. It goes up when a pass ends."""
        return self._epochs.cursor.epoch

    @locked
    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch, and ends the pass under way. A sampler's `set_epoch` is called too.

        Each pass is the next epoch anyway, so a plain loop need not call this. A position that
        `load_state_dict` has restored within that epoch is kept.
        """
        self._move_to_epoch(_as_epoch(epoch))
        self.sampler._epoch = None

    @locked
    def state_dict(self) -> dict[str, Any]:
        """Returns the position just after the last batch that the loader has handed out.

        The result is plain JSON and is the same on every rank, except that each rank of a stream has its own.
        Save it with your checkpoint, and give it to `load_state_dict` to resume. It can be taken at any time,
        even after the loader has been closed.
        """
        state = self._write_state()
        if (provenance := self._write_provenance()) != "{}":
            state["fingerprint"] = f"{state.get('fingerprint', '')} {provenance}"
        return state_for_caller(state)

    @locked
    def load_state_dict(
        self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]], strict: bool = True
    ) -> None:
        """Makes the next pass go on from a position that `state_dict` returned.

        A stream takes this rank's own state, or a list of all ranks' states from any world size.

        Raises SpecError, which says what differs, if the loader would not give exactly the remaining batches.
        With `strict=False`, another Python dataset, sampler or world size is only a warning.
        """
        provenance = ""
        if isinstance(state, Mapping) and isinstance(state.get("fingerprint"), str):
            fingerprint, _, provenance = state["fingerprint"].partition(" ")
            state = {**state, "fingerprint": fingerprint}
        cursor = self._read_state(without_gathering(state))
        first_batch = functools.partial(self._end_pass_and_read_trial, state)
        evidence = self._provenance.check(provenance, cursor.position > 0, strict, first_batch)
        cursor.checksum = evidence.last_ids
        self._load_iterable_state(evidence.iterable)
        self._epochs.seek(cursor)
        self._first_batch, self.sampler._epoch = evidence.first_batch, None

    def _move_to_epoch(self, epoch: int) -> None:
        self._epochs.set_epoch(epoch)

    def _begin_requested_epoch(self, epoch: int) -> None:
        """Moves to the epoch that `sampler.set_epoch` has asked for. It runs as that pass begins."""
        self.set_epoch(epoch)

    def _write_provenance(self) -> str:
        cursor = self._epochs.cursor
        return self._provenance.save(
            Evidence(self._first_batch, cursor.checksum, self._save_iterable_state())
        )

    def _save_iterable_state(self) -> Any:
        """Returns, as JSON, the state that an iterable has given for the present position, or else None."""
        raise NotImplementedError

    def _load_iterable_state(self, saved: Any) -> None:
        raise NotImplementedError

    def _end_pass_and_read_trial(self, state: Any, epoch: int) -> Any:
        if self._epochs.in_pass:
            self._epochs.seek(self._epochs.cursor)
        return self._read_trial(state, epoch)

    def _write_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _read_state(self, state: Any) -> Cursor:
        """Raises SpecError if the state is damaged, or is of a loader with other options."""
        raise NotImplementedError

    def _read_trial(self, state: Mapping[str, Any], epoch: int) -> Any:
        """Returns an epoch's first batch from a copy of the iterable, with the state's seed."""
        raise NotImplementedError


class EpochIterator(BatchIterator):
    """One pass over a reader. `batches` gives one batch for each of `items`.

    If `batches` only applies a function to each item, `assemble` is that function, and C++ may call it
    directly.
    """

    def __init__(
        self, reader: EpochReader, items: Pass, batches: Iterator[Any], assemble: Any = None
    ) -> None:
        self._stoker_lock = reader._stoker_lock
        self._reader = reader
        self._items = items
        self._batches = batches
        self._native_offers = items.native_offers(assemble)
        self._begun = False
        self._repeats_first_epoch = is_overfitting()

    def _prepare(self) -> Offer:
        if not self._begun:
            epoch = 0 if self._repeats_first_epoch else self._reader.sampler._epoch
            if epoch is not None:
                self._reader._begin_requested_epoch(epoch)
            self._begun = True
            if self._native_offers:
                # C++ replaces this method, so that the later batches run no Python code.
                vars(self)["_prepare"] = self._native_offers
        return next(self._batches), self._items.commit

    def _check(self) -> None:
        self._items.check()
