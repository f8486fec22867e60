"""Saves and loads the position of an iterable that has `state_dict` and `load_state_dict`.

A saved position only shortens the way to a batch. Without one, the iterable is read again from its start.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..errors import summary
from ..introspection import reachable, stored_attributes
from .draw_counts import generator_indices, words_drawn_since
from .loaded_attributes import LoadedAttributes

_BYTES_PER_STEP = 1 << 18
"""A larger state is taken less often, so that it costs no more than this for each batch."""
_WATCHED_SAMPLES = 16
"""If an iterable's first sample draws random numbers, this many are watched to see whether all do."""


class LaneState(NamedTuple):
    """Where one running copy of an iterable is, after `step` of its batches in `epoch`."""

    lane: int
    epoch: int
    step: int
    ended: bool
    """Whether the iterable has run out. Its own state may then be that of its next start."""
    data: bytes
    """The pickled states of the dataset and its iterator. If it is empty, all earlier states are void too."""


def _is_stateful(value: Any) -> bool:
    return all(callable(getattr(type(value), name, None)) for name in ("state_dict", "load_state_dict"))


def _stages_of(dataset: Any) -> list[Any]:
    """Returns the dataset and the iterables or stateful objects that it wraps, at any depth."""

    def is_stage(value: Any) -> bool:
        return type(value) in (list, tuple, dict) or hasattr(type(value), "__iter__") or _is_stateful(value)

    return [
        stage for stage, _ in reachable(dataset, is_stage, max_items=64).values() if stored_attributes(stage)
    ]


class IterableCheckpointer:
    """Starts the passes over an iterable, and takes its states. `warn` gets a subject and a text."""

    def __init__(self, warn: Callable[[Any, str], Any]) -> None:
        self._warn = warn
        self._name = ""
        self._parts: list[Any] = []
        """The dataset and its iterator, with None for one that has no state. It is empty if neither has."""
        self._last = b""
        self._due = 0
        self._loaded: LoadedAttributes | None = None
        self._draws: list[list[int]] = []
        """The words that were drawn for each of a pass's first samples, if any were for the very first."""

    def iterate(
        self, dataset: Any, saved: LaneState | None, start: Callable[[Any], Any] = iter, own_draws: int = 0
    ) -> Iterator[Any]:
        """Returns the samples of `start(dataset)`, from the saved position if there is one.

        `own_draws` is the number of words that `start` itself takes from torch's generator.
        """
        if self._loaded:
            self._loaded.forget_start()
        self._name, self._parts, self._last, self._due = type(dataset).__name__, [], b"", 0
        self._loaded, self._draws = None, []
        own, of_iterator = pickle.loads(saved.data) if saved else (None, None)
        if own is not None:
            self._loaded = LoadedAttributes(dataset, _stages_of(dataset), own)
        indices = generator_indices()
        iterator: Iterator[Any] = start(dataset)
        if of_iterator is not None:
            iterator.load_state_dict(of_iterator)  # type: ignore[attr-defined]
        parts = [
            dataset if _is_stateful(dataset) else None,
            iterator if iterator is not dataset and _is_stateful(iterator) else None,
        ]
        if saved:
            self._parts = parts
            return iter(()) if saved.ended else iterator
        # Hugging Face's streaming datasets leave the samples of their shuffle buffers out of their state.
        is_stateful = any(part is not None for part in parts)
        if not is_stateful or any(
            type(stage).__name__ == "BufferShuffledExamplesIterable" for stage in _stages_of(dataset)
        ):
            return iterator
        self._parts = parts
        at_start = words_drawn_since(indices)
        at_start[-1] -= own_draws
        # Some datasets have no state before their first sample.
        with contextlib.suppress(Exception):
            self._last = self._pickle()
        return _DrawCounter(iterator, at_start, self._draws)

    def take(self, lane: int, epoch: int, step: int, ended: bool) -> LaneState | None:
        """Returns the state after a batch that had samples, or None if no new state is due."""
        if not self._parts or (step < self._due and not ended):
            return None
        if self._draws and len(self._draws) < _WATCHED_SAMPLES:
            return None
        try:
            data = self._pickle()
            problem = "does not change as it is read" if data == self._last and not ended else ""
        except Exception as error:
            problem = f"cannot be taken ({summary(error)})"
        if self._draws_at_start():
            problem = "lacks what it draws from the global random generators as it starts"
        if problem:
            self._parts = []
            self._warn(
                "state",
                f"the state_dict of {self._name} {problem}, so a resume reads it again from its start",
            )
            return LaneState(lane, epoch, step, False, b"")
        self._last, self._due = data, step + 1 + len(data) // _BYTES_PER_STEP
        return LaneState(lane, epoch, step, ended, data)

    def _pickle(self) -> bytes:
        return pickle.dumps([None if part is None else part.state_dict() for part in self._parts])

    def _draws_at_start(self) -> bool:
        """Whether the first sample took draws that later ones did not, as a shuffle of the whole pass does.

        After a load, those would be other draws.
        """
        return any(
            first > (max(later) if len(set(later)) == 1 else 2 * max(later))
            for first, *later in zip(*self._draws, strict=True)
        )


class _DrawCounter(Iterator[Any]):
    """Gives an iterator's samples, and lists the draws of the first few unless the first has none."""

    def __init__(self, samples: Iterator[Any], at_start: list[int], draws: list[list[int]]) -> None:
        self._samples = samples
        self._carried: list[int] | None = at_start
        self._draws = draws

    def __next__(self) -> Any:
        if self._carried is None:
            return next(self._samples)
        indices = generator_indices()
        sample = next(self._samples)
        drawn = [sum(pair) for pair in zip(self._carried, words_drawn_since(indices), strict=True)]
        if self._draws or any(drawn):
            self._draws.append(drawn)
        self._carried = [0] * len(drawn) if 0 < len(self._draws) < _WATCHED_SAMPLES else None
        return sample
