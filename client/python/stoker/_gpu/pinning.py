"""Makes a queue's ring CUDA's pinned memory, and keeps each slot leased while a GPU may read it."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._client import BatchData, Extent
from .._shared.errors import warn
from . import captures
from .cleanup import in_background, start_thread, when_collected
from .cuda import Cuda


@dataclass
class _Registration:
    """Keeps an extent, which is one slot's memory, mapped and pinned for as long as this object lives."""

    extent: Extent
    pinned: bool = False


class PinnedLease(NamedTuple):
    """Keeps a batch's memory unchanged and pinned. `registration` is None if it could not be pinned."""

    data: BatchData
    registration: _Registration | None


class PinnedRing:
    """Pins each extent when a batch first comes in it. After one failure it pins no more.

    torch tracks only the copies from its own pinned memory, and nothing says which stream reads ours. So a
    batch that the user has dropped keeps its lease until the cleanup thread has waited for whole devices.
    """

    def __init__(self, cuda: Cuda) -> None:
        self._cuda = cuda
        self._registrations: dict[int, _Registration] = {}
        self._failure: str | None = None
        self._closed = False
        # The lease of a batch that was given to the user moves through these three in turn.
        self._in_use: dict[weakref.ref[BatchData], PinnedLease] = {}
        self._dropped: deque[weakref.ref[BatchData]] = deque()
        self._awaiting_device: deque[PinnedLease] = deque()
        start_thread()

    def lease(self, data: BatchData) -> PinnedLease:
        """Pins the batch's extent if need be. The result does not keep the object `data` alive."""
        # An extent is retired when its slot outgrows it, or its ring is replaced.
        for address, each in list(self._registrations.items()):
            if each.extent.retired:
                self._registrations.pop(address, None)
        return PinnedLease(data.share(), self._pin(data.extent()))

    def pin_for_user(self, data: BatchData) -> None:
        """Pins a batch that the user may copy from on any stream. The user's views keep `data` alive."""
        if (lease := self.lease(data)).registration is not None:
            when_collected(data, lambda: self.release_dropped() if self._closed else None)
            # This callback comes first, and runs no Python code that a KeyboardInterrupt could cut short.
            self._in_use[weakref.ref(data, self._dropped.append)] = lease

    def release_dropped(self) -> None:
        """Starts the background wait that frees the slots of the batches dropped so far.

        A drop does not start it, because it may come while a library other than torch captures a CUDA graph,
        which the wait would break.
        """
        if dropped := _take_all(self._dropped):
            self._awaiting_device.extend(map(self._in_use.pop, dropped))
            in_background(self._cuda, self._await_device)

    def close(self) -> None:
        """Has each extent unpinned once it has no lease. From now on, each drop starts its own wait."""
        self._closed = True
        self.release_dropped()
        self._registrations.clear()

    def _await_device(self) -> None:
        if self._awaiting_device:
            with captures.excluded():
                leases = _take_all(self._awaiting_device)
                try:
                    self._cuda.synchronize()
                except RuntimeError:
                    # Their copies are not known to be done.
                    self._awaiting_device.extend(leases)

    def _pin(self, extent: Extent | None) -> _Registration | None:
        if extent is None:
            return None
        new = _Registration(extent)
        registration = self._registrations.setdefault(extent.address, new)
        if registration is new and self._failure is None:
            # A failed call leaves an error that the same thread's next kernel launch would raise, and torch
            # has no call that clears it. So the call is made by a thread that then ends.
            thread = threading.Thread(target=self._register, args=(new,), name="stoker-pin", daemon=True)
            thread.start()
            thread.join()
            if self._failure is not None:
                warn(self._failure)
        return registration if registration.pinned else None

    def _register(self, registration: _Registration) -> None:
        extent = registration.extent
        try:
            self._cuda.adopt_thread()
            with self._cuda.relaxed():
                self._cuda.register(extent.address, extent.size)
        except RuntimeError as error:
            self._failure = (
                f"CUDA cannot pin {extent.size / 2**20:.1f} MiB of the ring: {error}. "
                "Batches will reach the GPU by plain copies, which are slower."
            )
        else:
            when_collected(registration, in_background, self._cuda, _unregister, self._cuda, extent)
            registration.pinned = True


def _unregister(cuda: Cuda, extent: Extent) -> None:
    with captures.excluded():
        cuda.unregister(extent.address)


def _take_all(items: deque[Any]) -> list[Any]:
    """Empties the deque, which other threads and finalizers may use meanwhile."""
    taken = []
    with contextlib.suppress(IndexError):
        while True:
            taken.append(items.popleft())
    return taken
