"""A pass over a generator that runs in a thread of the trainer's process."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
import weakref
from collections import deque
from itertools import count
from typing import NamedTuple

from .._client import LoaderLock
from .._shared.errors import QueueKilled, StillWaiting, Warnings
from .._shared.frameworks import Convert
from .._trainer.handover import NO_COMMIT, BatchIterator, Offer
from .generator_batches import KILLED, Arrays, Recipe

_TICK = 0.05
"""Seconds between looks at the producer. A longer gap, as when the process is stopped, is not counted."""


class _Fault(NamedTuple):
    reason: str
    what: str
    sample: int
    traceback: str

    def error(self) -> QueueKilled:
        text = f"{KILLED}\nqueue killed: {self.what}\n{self.traceback}"
        return QueueKilled(text, self.reason, os.getpid(), None, self.sample, self.traceback)


class _Producer(threading.Thread):
    """Fills a bounded queue. It holds no reference to its pass, so that dropping the pass can stop it."""

    def __init__(self, recipe: Recipe, warnings: Warnings, capacity: int) -> None:
        super().__init__(name="stoker-generator", daemon=True)
        self._recipe = recipe
        self._warnings = warnings
        self._capacity = capacity
        self._changed = threading.Condition()
        self._ready: deque[Arrays] = deque()
        self._ended = False
        self._fault: _Fault | None = None
        self._in_hand = 0
        self._awaited = 0
        self._waited = 0.0
        """The seconds for which the trainer has waited for item `_awaited`."""

    def run(self) -> None:
        try:
            self._produce()
        except BaseException as error:
            what = f"the generator failed on item {self._in_hand}: {type(error).__name__}: {error}"
            self.end(_Fault("sample_error", what, self._in_hand, traceback.format_exc()))
        finally:
            self.end()

    def _produce(self) -> None:
        source = iter(self._recipe.reader())
        for first in count(0, self._recipe.rows):
            items = []
            for index in range(first, first + self._recipe.rows):
                if self._ended:
                    return
                self._in_hand = index
                try:
                    items.append(next(source))
                except StopIteration:
                    break
            batch = self._recipe.batch(items, self._warnings.log, copy=True)
            if batch is None or not self._put(batch) or len(items) < self._recipe.rows:
                return

    def _put(self, batch: Arrays) -> bool:
        """Queues the batch and waits for room for another. False once the pass has ended."""
        with self._changed:
            if not self._ended:
                self._ready.append(batch)
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended or len(self._ready) < self._capacity)
            return not self._ended

    def end(self, fault: _Fault | None = None) -> None:
        """The first call, from any thread, decides how the pass ends after the batches that are ready."""
        with self._changed:
            if not self._ended:
                self._ended = True
                self._fault = fault
                self._changed.notify_all()

    def take(self, timeout: float) -> Arrays:
        """Raises StillWaiting if a tick goes by with no batch."""
        with self._changed:
            if not self._ready and not self._ended:
                self._wait(timeout)
            if self._ready:
                self._waited = 0.0
                self._changed.notify_all()
                return self._ready.popleft()
            if not self._ended:
                raise StillWaiting
        raise self._fault.error() if self._fault else StopIteration

    def _wait(self, timeout: float) -> None:
        if self._awaited != self._in_hand:
            self._waited, self._awaited = 0.0, self._in_hand
        if self._waited >= timeout:
            self.end(self._stall(timeout))
            return
        before = time.monotonic()
        self._changed.wait(_TICK)
        self._waited += min(time.monotonic() - before, 2 * _TICK)

    def _stall(self, timeout: float) -> _Fault:
        frame = sys._current_frames().get(self.ident or 0)
        stack = "".join(
            ["Stack (most recent call last):\n", *(traceback.format_stack(frame) if frame else ())]
        )
        what = f"the generator made no progress for {timeout:g} s on item {self._in_hand}."
        return _Fault("timeout", f"{what} Raise timeout if it is only slow.", self._in_hand, stack)


class ThreadPass(BatchIterator):
    """Once it is dropped, its thread leaves at the generator's next item."""

    def __init__(
        self, recipe: Recipe, convert: Convert, warnings: Warnings, capacity: int, timeout: float
    ) -> None:
        self._stoker_lock = LoaderLock()
        self._convert = convert
        self._timeout = timeout
        self._producer = _Producer(recipe, warnings, capacity)
        weakref.finalize(self, self._producer.end)
        self._producer.start()

    def _prepare(self) -> Offer:
        arrays = self._producer.take(self._timeout)
        batch = [
            self._convert(array, False, f"field {field}") if array.dtype.kind in "biufc" else array
            for field, array in enumerate(arrays)
        ]
        return batch, NO_COMMIT
