"""Leases on pinned batches that the user may copy from, on any stream and without waiting."""

from __future__ import annotations

import contextlib
import weakref
from collections import deque
from typing import TypeVar

from .._client import BatchData
from . import captures
from .cleanup import in_background, when_collected
from .cuda import Cuda
from .pinning import Hold

_Item = TypeVar("_Item")


class DeferredRelease:
    """Keeps a slot leased after its last view is dropped, until the GPU has done all that was queued by then.

    torch follows the copies from pinned memory of its own only. Nothing says which stream reads ours, so
    the wait is for whole devices, in the background.
    """

    def __init__(self, cuda: Cuda) -> None:
        self._cuda = cuda
        self._lent: dict[weakref.ref[BatchData], Hold] = {}
        self._dropped: deque[weakref.ref[BatchData]] = deque()
        self._due: deque[Hold] = deque()
        """The holds that the next wait to begin is for."""
        self._closed = False

    def lend(self, data: BatchData, hold: Hold) -> None:
        """`data` is the object that the user's views keep alive."""
        if hold.registration is not None:
            when_collected(data, self._after_drop)
            # This callback comes first, and runs no Python code that a KeyboardInterrupt could cut short.
            self._lent[weakref.ref(data, self._dropped.append)] = hold

    def collect(self) -> None:
        """Starts the wait for the batches dropped so far.

        A drop does not start it, because it may come while a library other than torch captures a CUDA graph,
        which the wait would break.
        """
        if dropped := _take_all(self._dropped):
            self._due.extend(map(self._lent.pop, dropped))
            in_background(self._cuda, self._release)

    def close(self) -> None:
        """Starts the wait for the batches dropped so far. From now on, a drop starts its own."""
        self._closed = True
        self.collect()

    def _after_drop(self) -> None:
        if self._closed:
            self.collect()

    def _release(self) -> None:
        if not self._due:
            return
        with captures.excluded():
            holds = _take_all(self._due)
            try:
                self._cuda.synchronize()
            except RuntimeError:
                # Their copies are not known to be done.
                self._due.extend(holds)


def _take_all(items: deque[_Item]) -> list[_Item]:
    """Other threads and finalizers may use the deque meanwhile."""
    taken = []
    with contextlib.suppress(IndexError):
        while True:
            taken.append(items.popleft())
    return taken
