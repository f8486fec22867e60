"""pin_memory=True: batches are handed out where they lie, in a ring that is pinned."""

from __future__ import annotations

from typing import Any

from torch.utils.data._utils import pin_memory as torch_pinning

from .._client import BatchData
from . import cuda
from .cleanup import when_collected
from .loans import DeferredRelease
from .pinning import Pins


class PinnedBatches:
    """For one queue. When it is collected, only the extents of held batches stay pinned."""

    def __init__(self) -> None:
        device = cuda.Cuda()
        self._pins = Pins(device)
        self._loans = DeferredRelease(device)
        when_collected(self, _close, self._pins, self._loans)

    def pin(self, data: BatchData) -> None:
        """Makes the batch's views pinned, unless it was copied out or CUDA refuses."""
        self._loans.lend(data, self._pins.hold(data))

    def collect(self) -> None:
        """Sets about taking back the slots of dropped batches. It does not wait."""
        self._loans.collect()


def pin_memory(batch: Any) -> Any:
    """torch's function, made safe to call while another thread captures a CUDA graph."""
    with cuda.Cuda.relaxed():
        return torch_pinning.pin_memory(batch)


def _close(pins: Pins, loans: DeferredRelease) -> None:
    loans.close()
    pins.clear()
