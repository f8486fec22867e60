"""Reads a DataLoader's sampler when torch would, and turns its keys into batch requests."""

import io
import operator
import reprlib
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import cloudpickle
import torch

from ..._shared.errors import SpecError
from ..._shared.pickling.classes import reduce_for_workers

Request = tuple[list[int], int, int, int | None, bytes]
"""The ids, step, position, lane and payload of a batch, for Session.prefetch."""


class _Step(NamedTuple):
    number: int
    position: int
    keys: Any


def batches_of(sampler: Iterator[Any], batched: bool) -> Iterator[Any]:
    """Returns each step's keys: a batch sampler's item, or without batching a list of the one key."""

    def keys_of(item: Any) -> Any:
        if not batched:
            return [item]
        # A batch sampler may refill the list that it gave.
        return list(item) if type(item) is list or not hasattr(item, "__len__") else item

    return map(keys_of, sampler)


class PendingSteps:
    """Holds the batches that the sampler has named and the trainer has not yet taken.

    The sampler is read exactly `depth` ahead, as torch reads it, whatever room the ring has: one that draws
    from the global generator then interleaves with the trainer's draws as it does under torch.
    The requests begin at the first waiting step, and no more than `depth` of them may be pending.
    `taken` batches, of `position` rows in all, came before those of `batches`.
    """

    def __init__(self, batches: Iterator[Any], depth: int, taken: int, position: int) -> None:
        self.waiting: deque[_Step] = deque()
        self._sampler: Iterator[Any] | None = batches
        self.taken = taken
        self.last_keys: Any = None
        self._position = position
        self._failures: list[Exception] = []
        for _ in range(depth):
            self._read()

    def advance(self) -> None:
        """Notes that the first waiting batch has been taken, and reads one more from the sampler."""
        self.last_keys = self.waiting.popleft().keys
        self.taken += 1
        self._read()

    def raise_failure(self) -> None:
        """Raises the sampler's exception, if it had one."""
        if self._failures:
            raise self._failures.pop()

    def python_requests(self, header: bytes, lanes: int | None, count: int | None) -> Iterator[Request]:
        """With `lanes`, that many workers take the batches in turn. With `count`, keys must be below it."""
        for number, position, keys in self._remaining():
            if count is not None and _indices(keys, count) is None:
                raise SpecError(
                    f'on_error="skip" needs keys from 0 to {count - 1}, among which it chooses replacements, '
                    f"but the sampler gave {reprlib.repr(keys)}"
                )
            ids, payload = keys, header
            if not _are_ids(keys):
                ids = [_shown_id(key, position + row) for row, key in enumerate(keys)] or [position]
                payload += _pickled(keys)
            yield ids, number, position, number % lanes if lanes else None, payload

    def native_requests(self, count: int) -> Iterator[Request]:
        """The requests end early at a batch whose keys are not all indices into `count` samples."""
        for number, position, keys in self._remaining():
            if (ids := _indices(keys, count)) is None:
                return
            yield ids, number, position, None, b""

    def _remaining(self) -> Iterator[_Step]:
        number = self.taken
        while number - self.taken < len(self.waiting):
            yield self.waiting[number - self.taken]
            number += 1

    def _read(self) -> None:
        if self._sampler is None:
            return
        try:
            keys = next(self._sampler)
        except Exception as error:
            self._sampler = None
            if not isinstance(error, StopIteration):
                self._failures.append(error)
            return
        self.waiting.append(_Step(self.taken + len(self.waiting), self._position, keys))
        self._position += len(keys)


def _indices(keys: Any, count: int) -> list[int] | None:
    try:
        ids = list(map(operator.index, keys))
    except TypeError:
        return None
    return ids if ids and min(ids) >= 0 and max(ids) < count else None


def _are_ids(keys: Any) -> bool:
    """Whether a ticket's ids give the dataset these very keys."""
    return type(keys) is list and set(map(type, keys)) == {int} and min(keys) >= 0 and max(keys) < 2**63


def _shown_id(key: Any, position: int) -> int:
    """Returns the number by which status and crash reports call the key's sample."""
    try:
        index = operator.index(key)
    except TypeError:
        return position
    return index if 0 <= index < 2**63 else position


def _tensor(values: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    return torch.tensor(values, dtype=dtype).view(shape)


class _KeyPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A tensor's own pickle has all of its storage, which for a key is often the whole permutation.
        if type(value) is torch.Tensor:
            return _tensor, (value.tolist(), value.dtype, tuple(value.shape))
        if isinstance(value, type) and (reduced := reduce_for_workers(value)):
            return reduced
        return super().reducer_override(value)


def _pickled(keys: Any) -> bytes:
    file = io.BytesIO()
    _KeyPickler(file).dump(keys)
    return file.getvalue()
