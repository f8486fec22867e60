"""Copies from the ring to a device, on a side stream."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._client import BatchData
from .cleanup import in_background
from .cuda import Cuda, Event
from .pinning import Hold

_POLL_SECONDS = 0.005


class Upload:
    """The device's copy of each part of one batch, as bytes.

    It needs no look at how the parts nest, so it can be made before the batch's turn. Each part has memory
    of its own, so that keeping the labels does not keep the images.
    """

    def __init__(self, cuda: Cuda, data: BatchData, copies: dict[int, Any], event: Event) -> None:
        self.data = data
        self._cuda = cuda
        self._copies = copies
        self._event = event

    def hand_over(self) -> None:
        """The caller's stream may use the copies after this."""
        self._cuda.hand_over(self._event, list(self._copies.values()))

    def counterpart(self, host: Any) -> Any:
        """The tensor on the device. One that is not a part, such as a sparse one, is moved now."""
        plain = type(host) is torch.Tensor and host.layout is torch.strided and not host.is_nested
        copy = self._copies.get(host.data_ptr()) if plain else None
        if copy is None or copy.nbytes != host.nbytes:
            return self._cuda.move(host)
        return copy.view(host.dtype).as_strided(host.shape, host.stride())


class Uploads:
    """Starts uploads, and keeps each one's hold until it is done.

    `fields` are the places of the native fields to copy, or None for a queue of Python workers.
    """

    def __init__(self, cuda: Cuda, fields: Sequence[int] | None) -> None:
        self._cuda = cuda
        self._fields = fields
        self._under_way: dict[Event, Hold] = {}

    def start(self, hold: Hold) -> Upload:
        values = hold.data.values()
        # The last part of a Python queue's batch is its pickle.
        parts = values[0][:-1] if self._fields is None else [values[field] for field in self._fields]
        hosts = [torch.from_numpy(part.reshape(-1).view(np.uint8)) for part in parts if part.size]
        try:
            copies = {host.data_ptr(): self._cuda.copy(host) for host in hosts}
        finally:
            event = self._cuda.mark()
            self._under_way[event] = hold
        return Upload(self._cuda, hold.data, copies, event)

    def release(self, most: int | None = None) -> None:
        """Ends the holds of those that are done, after waiting until at most `most` are not."""
        events = list(self._under_way)
        if most is not None and len(events) > most:
            events[-1 - most].synchronize()
        for event in events:
            if event.query():
                self._under_way.pop(event, None)

    def close(self) -> None:
        """Leaves the holds of the uploads under way to be ended in the background."""
        if self._under_way:
            in_background(self._cuda, self._drain)

    def _drain(self) -> None:
        # It polls, since a daemon thread that returns from one of torch's waits during the exit aborts.
        self.release()
        while self._under_way:
            time.sleep(_POLL_SECONDS)
            self.release()
