"""Reads a sampler in such a way that another process can repeat the reads and get the same keys.

A sampler may draw at any read, and the trainer draws from the same generators in between. So each read that
draws is recorded with the states that it drew from. Read 0 is the call of `iter`.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..._client import check_keys_repeat
from ..._state.lane_states import LaneStates
from .sampler_rng_state import SamplerRngState, States

_Result = TypeVar("_Result")

# Most samplers draw their order in `iter` or for the first batch, so those two reads are always kept.
FIRST_READS = 2
_KEPT_BEHIND = 16


@dataclass
class PassRecord:
    """How far one pass has come, and what it was drawn from."""

    samplers: list[dict[str, Any]] | Exception
    """The samplers' states before the pass, or the error from saving them, which state_dict raises."""
    position: int = 0
    """The number of batches handed out. For an iterable in workers, it counts the lanes' turns."""
    reads: int = 0
    draws: dict[int, States] = field(default_factory=dict)
    """For each read that drew random numbers, the generators' states just before it."""
    pipe_seed: int = 0
    asked: bool = False
    """Whether the pass has handed this process a batch, or has told it of its end."""
    ended: bool = False
    keys: Any = None
    """What the sampler gave for the last batch that this process has handed out."""
    last_ids: tuple[int, int] | None = None
    """The checksum of those keys, in a restored record."""
    lane_states: LaneStates | None = None
    """For an iterable, the results of its own `state_dict`."""


class ReplayableReader(Iterator[Any]):
    """Gives the batches of `start()`, each a sequence, from the record's position on.

    It keeps the record's reads and draws up to date, and may be read `ahead` of the position. The reads that
    the record already has are made again at once, and leave the generators as they were. `rows` is the
    total length of the batches that were passed over.
    """

    def __init__(
        self, start: Callable[[], Iterator[Any]], record: PassRecord, rng_state: SamplerRngState, ahead: int
    ) -> None:
        self.rows = 0
        self._record = record
        self._rng_state = rng_state
        self._max_draws = FIRST_READS + _KEPT_BEHIND + ahead
        self._replayed: deque[tuple[Any, Exception | None]] = deque()
        if record.reads:
            with rng_state.preserved():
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
        record, rng_state = self._record, self._rng_state
        names = rng_state.names
        if record.reads >= FIRST_READS:
            # Looking at the other generators for every batch would cost more than a small batch does.
            first = (name for number in range(FIRST_READS) for name in record.draws.get(number, ()))
            names = list({"torch", *rng_state.given, *first})
        before = rng_state.states(names)
        try:
            return read()
        finally:
            if moved := rng_state.advanced_since(before):
                record.draws[record.reads] = moved
                if len(record.draws) > self._max_draws:
                    del record.draws[min(number for number in record.draws if number >= FIRST_READS)]
            record.reads += 1

    def _replay(self, start: Callable[[], Iterator[Any]]) -> None:
        record, rng_state = self._record, self._rng_state
        assert not isinstance(record.samplers, Exception)
        rng_state.restore_samplers(record.samplers)
        rng_state.set_states(record.draws.get(0, {}))
        self._items = start()
        for number in range(1, record.reads):
            rng_state.set_states(record.draws.get(number, {}))
            item, failure = None, None
            try:
                item = next(self._items)
            except StopIteration:
                if number <= record.position:
                    check_keys_repeat(record.last_ids, record.position, ())
                self._items = iter(())
                return
            except Exception as error:
                failure = error
            if number > record.position:
                self._replayed.append((item, failure))
            elif item is not None:
                self.rows += len(item)
                check_keys_repeat(record.last_ids, number, item)
