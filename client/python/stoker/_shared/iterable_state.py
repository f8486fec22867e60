"""Saves and loads the position of an iterable that has `state_dict` and `load_state_dict`.

A saved position only shortens the way to a batch. Without one, the iterable is read again from its start.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .errors import summary
from .introspection import stored_attributes
from .libraries import is_from

_BYTES_PER_STEP = 1 << 18
"""A larger state is taken less often, so that it costs no more than this for each batch."""
_MISSING = object()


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


def _has_shuffle_buffer(dataset: Any) -> bool:
    """Hugging Face's streaming datasets leave the samples of their shuffle buffers out of their state."""
    pending = [dataset]
    for part in pending:
        if type(part).__name__ == "BufferShuffledExamplesIterable":
            return True
        for value in stored_attributes(part).values():
            inner = value[:64] if type(value) is list else [value]
            is_step = (
                each for each in inner if is_from(each, "datasets") and "Iterable" in type(each).__name__
            )
            pending += (each for each in is_step if all(each is not seen for seen in pending))
    return False


class StateKeeper:
    """Starts the passes over an iterable, and takes its states. `warn` gets a subject and a text."""

    def __init__(self, warn: Callable[[Any, str], Any]) -> None:
        self._warn = warn
        self._dataset: Any = None
        self._parts: list[Any] = []
        """The dataset and its iterator, with None for one that has no state. It is empty if neither has."""
        self._last = b""
        self._due = 0
        self._loaded: dict[str, tuple[Any, Any]] = {}
        """Each attribute that `load_state_dict` has replaced, with its earlier and its loaded value."""

    def iterate(
        self, dataset: Any, saved: LaneState | None, start: Callable[[Any], Any] = iter
    ) -> Iterator[Any]:
        """Returns `start(dataset)`, from the saved position if there is one."""
        self._undo_load()
        self._dataset, self._parts, self._last, self._due = dataset, [], b"", 0
        own, of_iterator = pickle.loads(saved.data) if saved else (None, None)
        if own is not None:
            before = stored_attributes(dataset)
            dataset.load_state_dict(own)
            after = stored_attributes(dataset).items()
            self._loaded = {
                name: (old, new) for name, new in after if (old := before.get(name, _MISSING)) is not new
            }
        iterator: Iterator[Any] = start(dataset)
        if of_iterator is not None:
            iterator.load_state_dict(of_iterator)  # type: ignore[attr-defined]
        parts = [
            dataset if _is_stateful(dataset) else None,
            iterator if iterator is not dataset and _is_stateful(iterator) else None,
        ]
        if any(part is not None for part in parts) and not _has_shuffle_buffer(dataset):
            self._parts = parts
            # Some datasets have no state before their first sample.
            with contextlib.suppress(Exception):
                self._last = b"" if saved else self._pickle()
        return iter(()) if saved and saved.ended else iterator

    def take(self, lane: int, epoch: int, step: int, ended: bool) -> LaneState | None:
        """Returns the state after a batch that had samples, or None if there is nothing new to tell."""
        if not self._parts or (step < self._due and not ended):
            return None
        try:
            data = self._pickle()
            problem = "does not change as it is read" if data == self._last and not ended else ""
        except Exception as error:
            problem = f"cannot be taken ({summary(error)})"
        if problem:
            self._parts = []
            name = type(self._dataset).__name__
            self._warn(
                "state", f"the state_dict of {name} {problem}, so a resume reads it again from its start"
            )
            return LaneState(lane, epoch, step, False, b"")
        self._last, self._due = data, step + 1 + len(data) // _BYTES_PER_STEP
        return LaneState(lane, epoch, step, ended, data)

    def _pickle(self) -> bytes:
        return pickle.dumps([None if part is None else part.state_dict() for part in self._parts])

    def _undo_load(self) -> None:
        """Makes a dataset forget a position to start from, which it would otherwise use in every later pass.

        Such an attribute was set by the load, is unchanged by the pass, and does not show in the state.
        """
        loaded, self._loaded = self._loaded, {}
        for name, (earlier, value) in loaded.items():
            attributes = vars(self._dataset)
            if attributes.get(name, _MISSING) is not value:
                continue
            is_hidden = False
            with contextlib.suppress(Exception):
                state = pickle.dumps(self._dataset.state_dict())
                del attributes[name]
                if earlier is not _MISSING:
                    attributes[name] = earlier
                is_hidden = state == pickle.dumps(self._dataset.state_dict())
            if not is_hidden:
                attributes[name] = value
