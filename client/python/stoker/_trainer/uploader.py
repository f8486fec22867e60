"""Serves Loader(device="cuda"): each batch is copied to the GPU while the trainer works on the one before."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .._client import BatchData, Session
from .._gpu.cleanup import POLL_SECONDS, in_background, when_collected
from .._gpu.cuda import Cuda
from .._gpu.pinning import PinnedLease, PinnedRing
from .._shared.batch import TensorMapper
from .._shared.batch_attributes import attach_info, info_of
from .._shared.errors import Error


class _Upload(NamedTuple):
    """The device's copy of each array of one batch, as bytes, by the array's address in the ring.

    It does not depend on how the arrays nest, so it can be made before the batch is taken. Each copy has
    memory of its own, so that keeping the labels does not keep the images.
    """

    data: BatchData
    copies: dict[int, Any]
    event: Any


class Uploader:
    """Turns a loader's items into batches on the device. Any thread or signal handler may call at any time.

    An item is a BatchData, or a tuple that starts with one, and `assemble` makes a batch of it. The next
    batch is only peeked at, so the loader's position and errors are the same as on the CPU.
    """

    def __init__(
        self,
        cuda: Cuda,
        session: Session,
        assemble: Callable[[Any], Any],
        output: Sequence[Any] | None,
        in_python: bool,
    ) -> None:
        self._cuda = cuda
        self._session = session
        self._assemble = assemble
        self._in_python = in_python
        self._native_fields = [
            index
            for index, (name, _, _, kind) in enumerate(session.fields)
            if kind == "tensor" and (output is None or name in output)
        ]
        self._pid = os.getpid()
        self._ring = PinnedRing(cuda)
        self._in_flight: dict[Any, PinnedLease] = {}
        """The leases of unfinished uploads, by their events."""
        self._ahead: dict[str, _Upload] = {}
        """Holds the next batch's upload under "next", once that has been started."""
        when_collected(self, _close, cuda, self._ahead, self._in_flight, self._ring)

    def read(self, items: Iterator[Any]) -> Iterator[Any]:
        """Returns the items' batches. A generator would not do, since a KeyboardInterrupt would end it."""
        return map(self._next, itertools.repeat(items))

    def move(self, item: Any, upload: _Upload | None = None) -> Any:
        """Returns the item's batch on the device. `upload` is used if it was made from that batch."""
        data: BatchData = item[0] if isinstance(item, tuple) else item
        batch = self._assemble(item)
        with self._cuda.relaxed():
            if upload is None or not upload.data.same_as(data):
                del upload
                _release_finished(self._in_flight)
                upload = self._start(self._ring.lease(data))
            copies = upload.copies
            self._cuda.hand_over(upload.event, list(copies.values()))
            rebuild = TensorMapper(lambda host: self._on_device(copies, host), self._cuda.move)
            try:
                moved = rebuild(batch)
            finally:
                if rebuild.opaque:
                    self._ring.pin_for_user(data)
        info = info_of(batch)
        return moved if info is None else attach_info(moved, info)

    def close(self) -> None:
        """Lets go of the ring, without waiting for the device."""
        if os.getpid() == self._pid:
            _close(self._cuda, self._ahead, self._in_flight, self._ring)

    def _next(self, items: Iterator[Any]) -> Any:
        if os.getpid() == self._pid:
            with self._cuda.relaxed():
                # If uploads hold every lease, waiting for one is quicker than having a batch copied out.
                events, most = list(self._in_flight), max(0, self._session.capacity // 2 - 1)
                if not self._ahead and len(events) > most:
                    events[-1 - most].synchronize()
                _release_finished(self._in_flight)
            self._ring.release_dropped()
        batch = self.move(next(items), self._ahead.pop("next", None))
        # If this early copy fails, as when the device is full, it is made again when its batch is taken.
        with contextlib.suppress(RuntimeError, Error), self._cuda.relaxed():
            _release_finished(self._in_flight)
            data = self._session.peek()
            # A copy from memory that is not pinned would delay the batch that is being returned.
            if data is not None and (lease := self._ring.lease(data)).registration is not None:
                self._ahead["next"] = self._start(lease)
        return batch

    def _start(self, lease: PinnedLease) -> _Upload:
        values = lease.data.values()
        # The last part of a Python queue's batch is its pickle.
        parts = values[0][:-1] if self._in_python else [values[index] for index in self._native_fields]
        hosts = [torch.from_numpy(part.reshape(-1).view(np.uint8)) for part in parts if part.size]
        try:
            copies = {host.data_ptr(): self._cuda.copy(host) for host in hosts}
        finally:
            event = self._cuda.record_event()
            self._in_flight[event] = lease
        return _Upload(lease.data, copies, event)

    def _on_device(self, copies: dict[int, Any], host: Any) -> Any:
        """Returns a view of the tensor's copy. A tensor that has none, such as a sparse one, is moved now."""
        plain = type(host) is torch.Tensor and host.layout is torch.strided and not host.is_nested
        copy = copies.get(host.data_ptr()) if plain else None
        if copy is None or copy.nbytes != host.nbytes:
            return self._cuda.move(host)
        return copy.view(host.dtype).as_strided(host.shape, host.stride())


def _release_finished(in_flight: dict[Any, PinnedLease]) -> None:
    for event in list(in_flight):
        if event.query():
            in_flight.pop(event, None)


def _release_all(in_flight: dict[Any, PinnedLease]) -> None:
    # This polls, since a daemon thread that returns from one of torch's waits while Python exits aborts.
    _release_finished(in_flight)
    while in_flight:
        time.sleep(POLL_SECONDS)
        _release_finished(in_flight)


def _close(
    cuda: Cuda, ahead: dict[str, _Upload], in_flight: dict[Any, PinnedLease], ring: PinnedRing
) -> None:
    ahead.clear()
    if in_flight:
        in_background(cuda, _release_all, in_flight)
    ring.close()
