"""A queue's extents, as CUDA's pinned memory."""

from __future__ import annotations

import threading
from typing import NamedTuple

from .._client import BatchData, Extent
from .._shared.errors import warn
from . import captures
from .cleanup import in_background, start_thread, when_collected
from .cuda import Cuda


class Registration:
    """Keeps an extent pinned and mapped. Whoever may have a copy from it under way holds this."""

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.pinned = False


class Hold(NamedTuple):
    """What a copy from a batch needs until it is done: the lease, and the pinning if there is any."""

    data: BatchData
    registration: Registration | None


def _unregister(cuda: Cuda, extent: Extent) -> None:
    with captures.excluded():
        cuda.unregister(extent.address)


class Pins:
    """Registers each extent when a batch first comes in it. After one failure it registers no more."""

    def __init__(self, cuda: Cuda) -> None:
        self._cuda = cuda
        self._registrations: dict[int, Registration] = {}
        self._failure: str | None = None
        start_thread()

    def hold(self, data: BatchData) -> Hold:
        """The hold does not keep the object `data` alive."""
        # An extent is retired when its slot outgrows it, or its ring is replaced.
        for address, each in list(self._registrations.items()):
            if each.extent.retired:
                self._registrations.pop(address, None)
        return Hold(data.share(), self._find(data.extent()))

    def clear(self) -> None:
        """Each extent is unregistered, in the background, as soon as it has no hold."""
        self._registrations.clear()

    def _find(self, extent: Extent | None) -> Registration | None:
        if extent is None:
            return None
        new = Registration(extent)
        registration = self._registrations.setdefault(extent.address, new)
        if registration is new and self._failure is None:
            # A failed call leaves an error that the same thread's next kernel launch would raise, and torch
            # has no call that clears it. So it is left to a thread that ends.
            thread = threading.Thread(target=self._register, args=(new,), name="stoker-pin", daemon=True)
            thread.start()
            thread.join()
            if self._failure is not None:
                warn(self._failure)
        return registration if registration.pinned else None

    def _register(self, registration: Registration) -> None:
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
