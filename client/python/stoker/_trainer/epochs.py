"""The epochs of a Loader that does not follow the plan: it has a sampler, or its source is an iterable."""

from __future__ import annotations

import functools
import itertools
import json
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from .._client import BatchData, LoaderLock, Session, Stream
from .._shared.errors import Error, SpecError
from .._shared.iterables import TRIAL
from .._state.provenance import Evidence, Provenance, check_last_ids, last_ids
from .._state.value_digest import batch_digest
from .handover import BatchIterator, Commit, Offer, assignment, locked, wait_for
from .passes import LanePass, Order, OrderedPass
from .ranks import sampler_rank, samplers_in

STATE_VERSION = 1


def check_state(state: Any, identity: Mapping[str, Any]) -> None:
    """Raises SpecError unless the state is of this version, and has an epoch, a place and these values."""
    if not isinstance(state, Mapping) or type(state.get("version")) is not int:
        raise SpecError("the saved state must be what state_dict() gave")
    if state["version"] > STATE_VERSION:
        raise SpecError(f"the saved state is of version {state['version']}: upgrade Stoker")
    for name, value in identity.items():
        if state.get(name) != value:
            raise SpecError(f"the saved state has {name} {state.get(name)}, but this loader has {value}")
    for name in ("epoch", "place"):
        if type(state.get(name)) is not int or not 0 <= state[name] < 2**63:
            raise SpecError(f"the saved state: {name} must be a whole number from 0, not {state.get(name)!r}")


def as_epoch(value: Any) -> int:
    if operator.index(value) < 0:
        raise SpecError(f"epoch must be 0 or more, not {value}")
    return operator.index(value)


class NextEpoch:
    """A loader's `sampler`, for code that tells the epoch as to torch's DistributedSampler.

    Like that, it leaves the pass under way alone. Lightning may have begun one by the time it tells.
    """

    def __init__(self) -> None:
        self._epoch: int | None = None

    def set_epoch(self, epoch: int) -> None:
        """The next pass to begin is that epoch."""
        self._epoch = as_epoch(epoch)

    def _forget(self) -> None:
        self._epoch = None


class EpochPass(Protocol):
    """The items of one epoch. It begins at the first `next`, which may raise StillWaiting."""

    def __iter__(self) -> Iterator[Any]: ...

    def __next__(self) -> Any: ...

    def check(self) -> None:
        """Raises Error if the loader has been moved since the pass began."""

    @property
    def commit(self) -> Commit:
        """Moves the loader's position past the latest item."""


class EpochReader:
    """What every kind of loader does with its epochs."""

    _epochs: Stream | Epochs
    _stoker_lock: LoaderLock
    _provenance: Provenance
    sampler: NextEpoch

    def __bool__(self) -> bool:
        return True

    @property
    @locked
    def epoch(self) -> int:
        return self._epochs.epoch()

    @locked
    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch, and ends the pass under way. A sampler is told too."""
        self._epochs.set_epoch(as_epoch(epoch))
        self.sampler._forget()

    @locked
    def state_dict(self) -> dict[str, Any]:
        """The place just after the last batch handed out. It is plain JSON, and the same on every rank."""
        epochs = self._epochs
        if isinstance(epochs, Stream):
            state, evidence = dict(json.loads(epochs.state())), Evidence()
        else:
            state, evidence = epochs.save(), epochs.evidence()
        self._add_provenance(state, self._provenance.save(evidence))
        return state

    @locked
    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Makes the next pass go on from there. Raises SpecError, with what differs, if that cannot be exact.

        Without `strict`, another Python dataset, sampler or world size is only a warning.
        """
        provenance = ""
        if isinstance(state, Mapping) and isinstance(state.get("fingerprint"), str):
            fingerprint, _, provenance = state["fingerprint"].partition(" ")
            state = {**state, "fingerprint": fingerprint}
        epochs = self._epochs
        if isinstance(epochs, Stream):
            self._provenance.check(provenance, False, strict)
            epochs.restore(state)
        else:
            epochs.check(state)
            first_batch = functools.partial(epochs.first_batch_for, state)
            epochs.restore(state, self._provenance.check(provenance, state["place"] > 0, strict, first_batch))
        self.sampler._forget()

    def _add_provenance(self, state: dict[str, Any], text: str) -> None:
        if text != "{}":
            state["fingerprint"] = f"{state.get('fingerprint', '')} {text}"

    def _begin_told_epoch(self, epoch: int) -> None:
        """Runs as a pass begins, if `sampler.set_epoch` has named its epoch."""
        self.set_epoch(epoch)


class EpochIterator(BatchIterator):
    """One pass over a reader. `assemble` turns the pass's items into batches."""

    def __init__(self, reader: EpochReader, assemble: Callable[[EpochPass], Iterator[Any]] = iter) -> None:
        self._stoker_lock = reader._stoker_lock
        self._reader = reader
        self._items: EpochPass = reader._epochs.read()
        self._batches = assemble(self._items)
        self._begun = False

    def _prepare(self) -> Offer:
        if not self._begun:
            if (epoch := self._reader.sampler._epoch) is not None:
                self._reader._begin_told_epoch(epoch)
            self._begun = True
        return next(self._batches), self._items.commit

    def _check(self) -> None:
        self._items.check()


@dataclass
class Position:
    """Where a loader is. Each seek makes a new one, so that an older pass's commit has no effect."""

    epoch: int = 0
    place: int = 0
    moved: bool = False
    """Whether a batch has been handed out since the seek."""
    ids: Any = None
    """What the sampler gave for the last of those."""


class Epochs:
    """Counts epochs by the same rules as a Stream. A subclass says what a pass and a place are."""

    def __init__(self, identity: dict[str, Any], cancel: Callable[[], None] | None = None) -> None:
        self._identity = identity
        self._cancel = cancel
        self._position = Position()
        self._reading = False
        self._restored = Evidence()
        """The evidence in a restored state. Its ids count until the loader leaves that position."""
        self._first_batch: tuple[int, str] | None = None

    def _start(self) -> Iterator[Any]:
        """The rest of the epoch."""
        raise NotImplementedError

    def _after(self, items: Any, item: Any) -> dict[str, Any]:
        """What changes in the position when `item`, which `items` has just given, is handed out."""
        raise NotImplementedError

    def _seek(self, epoch: int, place: int = 0) -> None:
        if self._cancel:
            self._cancel()
        if (epoch, place) != (self.epoch(), self._position.place):
            self._restored = Evidence()
        self._position = Position(epoch, place)
        self._reading = False

    def _end_pass(self) -> None:
        """Ends a pass that is under way, and keeps the position."""
        if self._reading:
            self._seek(self.epoch(), self._position.place)

    def epoch(self) -> int:
        return self._position.epoch

    def set_epoch(self, epoch: int) -> None:
        if self._position.moved or epoch != self.epoch():
            self._seek(epoch)

    def save(self) -> dict[str, Any]:
        epoch, place = self.epoch(), self._position.place
        return {"version": STATE_VERSION, **self._identity, "epoch": epoch, "place": place}

    def evidence(self) -> Evidence:
        now = self._position
        return Evidence(
            self._first_batch,
            last_ids(now.place, now.ids) if now.ids is not None else self._restored.last_ids,
        )

    def check(self, state: Any) -> None:
        """Raises SpecError if the state is damaged, or is of a loader with other options."""
        check_state(state, self._identity)

    def first_batch_for(self, state: Mapping[str, Any], epoch: int) -> Any:
        """An iterable's first batch in that epoch, as the state's loader got it. It ends a pass under way."""
        raise NotImplementedError

    def restore(self, state: Mapping[str, Any], evidence: Evidence) -> None:
        """The state has passed `check`."""
        self._seek(state["epoch"], state["place"])
        self._restored, self._first_batch = evidence, evidence.first_batch

    def read(self) -> EpochPass:
        return _Pass(self)


class _Pass(Iterator[Any]):
    commit: Commit

    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs
        self._position: Position | None = None
        self._items: Iterator[Any] | None = None
        self._ended = False

    def check(self) -> None:
        if self._epochs._position is not self._position:
            raise Error("this pass is over: a newer one has begun, or the loader was moved to another epoch")

    def __next__(self) -> Any:
        epochs = self._epochs
        if self._ended:
            raise StopIteration
        if self._items is None:
            now = epochs._position
            epochs._seek(*((now.epoch + 1, 0) if now.moved else (now.epoch, now.place)))
            self._position = epochs._position
            self._items = epochs._start()
            epochs._reading = True
        self.check()
        try:
            item = next(self._items)
        except StopIteration:
            self._ended = True
            epochs._seek(epochs.epoch() + 1)
            raise
        self.commit = assignment(self._position, moved=True, **epochs._after(self._items, item))
        return item


class LaneEpochs(Epochs):
    """Its place is a LanePass's turn."""

    def __init__(self, session: Session, seed: int, rows: int, unpack: Callable[[BatchData], Any]) -> None:
        identity = {"order": "lanes", "fingerprint": f"{session.fingerprint:x}", "seed": str(seed)}
        super().__init__({**identity, "lanes": session.workers, "batch_size": rows}, session.cancel)
        self._session = session
        self._rows = rows
        self._unpack = unpack

    def _start(self) -> LanePass:
        turn = self._position.place
        return LanePass(self._session, self._unpack, rows=self._rows, epoch=self.epoch(), turn=turn)

    def _after(self, items: Any, item: Any) -> dict[str, Any]:
        if self._position.place == 0:
            self._first_batch = (self.epoch(), batch_digest(item[1][0]))
        return {"place": items.turn}

    def first_batch_for(self, state: Mapping[str, Any], epoch: int) -> Any:
        self._end_pass()
        return self.first_batch(epoch, TRIAL)

    def first_batch(self, epoch: int, payload: bytes = b"") -> Any:
        """The contents of that epoch's first batch, or None if it has none. The position does not move."""
        if self._reading:
            raise Error("an iterable's fields cannot be looked up in the middle of a pass")
        self._session.cancel()
        batches = LanePass(self._session, self._unpack, rows=self._rows, epoch=epoch, payload=payload)
        return wait_for(lambda: next((contents[0] for _, contents in batches), None))


def as_ids(values: Iterable[Any]) -> list[int]:
    ids = values.tolist() if hasattr(values, "tolist") else list(values)
    try:
        return [operator.index(id) for id in ids]
    except TypeError as error:
        raise SpecError(f"a sample's id must be a whole number: {error}") from None


class SamplerEpochs(Epochs):
    """Cuts a sampler's ids into batches, or with no batch_size takes a batch sampler's as they come.

    Its place counts batches. To resume, the sampler is read again up to there, but no sample is.
    """

    def __init__(
        self, session: Session, seed: int, sampler: Iterable[Any], batch_size: int | None, last_batch: str
    ) -> None:
        identity = {"order": "sampler", "fingerprint": f"{session.fingerprint:x}", "seed": str(seed)}
        super().__init__({**identity, "samples": session.count, "batch_size": batch_size}, session.cancel)
        self._session = session
        self._sampler = sampler
        self._samplers = samplers_in(sampler)
        self._batch_size = batch_size
        self._last_batch = last_batch
        self._carry: dict[int, list[int]] = {}
        self._told = 0
        self._pass: OrderedPass | None = None
        self._tail: list[int] = []

    def steps(self) -> int:
        count = len(self._sampler) + len(self._carry.get(self.epoch(), ()))  # type: ignore[arg-type]
        size = self._batch_size or 1
        return (count + (size - 1 if self._last_batch in ("keep", "pad") else 0)) // size

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._tell_sampler(always=True)

    def _tell_sampler(self, always: bool = False) -> None:
        """Unless `always`, a sampler to which the user has told another epoch keeps that."""
        for sampler in self._samplers:
            if hasattr(sampler, "set_epoch"):
                if always or getattr(sampler, "epoch", self._told) == self._told:
                    sampler.set_epoch(self.epoch())
                    self._told = self.epoch()
                return

    def _seek(self, epoch: int, place: int = 0) -> None:
        # Only a pass whose batches were all taken leaves a carry. A trainer that counts them asks no further.
        last, self._pass = self._pass, None
        if last and self._last_batch == "rollover" and epoch == self.epoch() + 1 and last.is_spent():
            self._carry[epoch] = self._tail
        super()._seek(epoch, place)

    def save(self) -> dict[str, Any]:
        return {**super().save(), "carry": list(self._carry.get(self.epoch(), ()))}

    def check(self, state: Any) -> None:
        super().check(state)
        if not isinstance(state.get("carry"), list):
            raise SpecError("the saved state: carry must be a list of ids")

    def restore(self, state: Mapping[str, Any], evidence: Evidence) -> None:
        self._carry = {state["epoch"]: as_ids(state["carry"])}
        self._pass = None
        super().restore(state, evidence)

    def _start(self) -> Iterator[BatchData]:
        epoch = self.epoch()
        self._tell_sampler()
        self._carry = {epoch: self._carry.get(epoch, [])}
        self._tail = []
        batches = _batches(self._sampler, self._carry[epoch], self._batch_size, self._last_batch, self._tail)
        orders = _orders(epoch, sampler_rank(self._samplers), batches)
        place = self._position.place
        skipped = deque(itertools.islice(orders, place), maxlen=1)
        check_last_ids(self._restored.last_ids, place, skipped[0]["ids"] if skipped else ())
        self._pass = OrderedPass(self._session, orders)
        return self._pass

    def _after(self, items: Any, item: Any) -> dict[str, Any]:
        return {"place": item.step + 1, "ids": items.taken["ids"]}


def _orders(epoch: int, rank: int, batches: Iterable[tuple[list[int], int]]) -> Iterator[Order]:
    # Draws depend on the position, and each rank needs its own.
    position = rank << 40
    for step, (ids, rows) in enumerate(batches):
        yield {"ids": ids, "real_rows": rows, "epoch": epoch, "step": step, "position": position}
        position += len(ids)


def _batches(
    sampler: Iterable[Any], carry: list[int], size: int | None, last_batch: str, tail: list[int]
) -> Iterator[tuple[list[int], int]]:
    """Each one's ids and real rows. What rolls over goes into `tail`.

    It is no method, because a cycle through the pass would keep the workers alive.
    """
    if size is None:
        yield from ((ids, len(ids)) for ids in map(as_ids, sampler))
        return
    stream = itertools.chain(carry, sampler)
    while len(ids := as_ids(itertools.islice(stream, size))) == size:
        yield ids, size
    if ids and last_batch == "keep":
        yield ids, len(ids)
    elif ids and last_batch == "pad":
        yield list(itertools.islice(itertools.cycle(ids), size)), len(ids)
    elif last_batch == "rollover":
        tail.extend(ids)
