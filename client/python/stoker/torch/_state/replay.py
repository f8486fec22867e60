"""Reading a sampler so that another process can read the same again.

A sampler may draw at any read, and the trainer draws from the same generators in between. So each read that
draws is recorded with the states that it drew from. Read 0 is the call of `iter`.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..._state.provenance import check_last_ids
from .sampler_rng_state import SamplerRngState, States

_Result = TypeVar("_Result")

# Orders are mostly drawn by `iter` or for the first batch. Those reads are always kept.
FIRST_READS = 2
_KEPT_BEHIND = 16


@dataclass
class Record:
    """How far one pass has come, and what it was drawn from."""

    samplers: list[dict[str, Any]] | Exception
    """As they were before the pass. A failure to save them matters only to whoever asks for the state."""
    place: int = 0
    """The batches handed out; for an iterable in workers, a LanePass's turn."""
    reads: int = 0
    draws: dict[int, States] = field(default_factory=dict)
    pipe_seed: int = 0
    asked: bool = False
    """Whether the pass has handed this process a batch, or has told it of its end."""
    ended: bool = False
    keys: Any = None
    """What the sampler gave for the last batch that this process has handed out."""
    last_ids: tuple[int, int] | None = None
    """The checksum of those keys, in a restored record."""


class Reader(Iterator[Any]):
    """The batches of `start()`, each a sequence, from the record's place on.

    It keeps the record's reads and draws up to date, and may be read `ahead` of the place. The reads that
    the record already has are made again at once, and leave the generators as they were. `rows` is the
    total length of the batches that were passed over.
    """

    def __init__(
        self, start: Callable[[], Iterator[Any]], record: Record, origins: SamplerRngState, ahead: int
    ) -> None:
        self.rows = 0
        self._record = record
        self._origins = origins
        self._most_draws = FIRST_READS + _KEPT_BEHIND + ahead
        self._replayed: deque[tuple[Any, Exception | None]] = deque()
        if record.reads:
            with origins.undisturbed():
                self._replay(start)
        else:
            self._items = self._recorded(start)

    def __next__(self) -> Any:
        if not self._replayed:
            return self._recorded(self._items.__next__)
        item, error = self._replayed.popleft()
        if error is not None:
            raise error
        return item

    def _recorded(self, read: Callable[[], _Result]) -> _Result:
        record, origins = self._record, self._origins
        names = origins.names
        if record.reads >= FIRST_READS:
            # Looking at the others for every batch would cost more than a small batch does.
            first = (name for number in range(FIRST_READS) for name in record.draws.get(number, ()))
            names = list({"torch", *origins.given, *first})
        before = origins.states(names)
        try:
            return read()
        finally:
            if moved := origins.moved_since(before):
                record.draws[record.reads] = moved
                if len(record.draws) > self._most_draws:
                    del record.draws[min(number for number in record.draws if number >= FIRST_READS)]
            record.reads += 1

    def _replay(self, start: Callable[[], Iterator[Any]]) -> None:
        record, origins = self._record, self._origins
        assert not isinstance(record.samplers, Exception)
        origins.restore_samplers(record.samplers)
        origins.set_states(record.draws.get(0, {}))
        self._items = start()
        for number in range(1, record.reads):
            origins.set_states(record.draws.get(number, {}))
            item, failure = None, None
            try:
                item = next(self._items)
            except StopIteration:
                if number <= record.place:
                    check_last_ids(record.last_ids, record.place, ())
                self._items = iter(())
                return
            except Exception as error:
                failure = error
            if number > record.place:
                self._replayed.append((item, failure))
            elif item is not None:
                self.rows += len(item)
                check_last_ids(record.last_ids, number, item)
