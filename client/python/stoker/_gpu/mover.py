"""device="cuda": a Loader's batches, each copied while the trainer works on the one before."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._client import BatchData, Session
from .._shared.batch import TensorMapper
from .._shared.batch_attributes import attach_info, info_of
from .._shared.errors import Error
from .cleanup import when_collected
from .cuda import Cuda
from .loans import DeferredRelease
from .pinning import Pins
from .uploads import Upload, Uploads


class Mover:
    """It peeks at the next batch and never takes it, so the loader's place and errors are as on the CPU.

    An item is what the loader's epochs give, and `assemble` makes a batch of: a BatchData, or a tuple that
    starts with one. Any thread, or a signal handler, may call at any time.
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
        self._pid = os.getpid()
        self._pins = Pins(cuda)
        self._loans = DeferredRelease(cuda)
        self._uploads = Uploads(cuda, None if in_python else _tensor_fields(session, output))
        self._ahead: list[Upload] = []
        """The next batch's upload, if it has been started."""
        when_collected(self, _close, self._ahead, self._uploads, self._loans, self._pins)

    def read(self, items: Iterator[Any]) -> Iterator[Any]:
        return _Pass(self, items)

    def next(self, items: Iterator[Any]) -> Any:
        if os.getpid() == self._pid:
            # Where uploads have all the leases, waiting for one is quicker than having a batch copied out.
            with self._cuda.relaxed():
                self._uploads.release(None if self._ahead else max(0, self._session.capacity // 2 - 1))
            self._loans.collect()
        item = next(items)
        batch = self.move(item, self._take_ahead())
        # What fails now, such as the device's memory, is tried again in that batch's turn.
        with contextlib.suppress(RuntimeError, Error), self._cuda.relaxed():
            self._look_ahead()
        return batch

    def move(self, item: Any, upload: Upload | None = None) -> Any:
        """The item's batch on the device. The upload is used if it is that batch's."""
        data: BatchData = item[0] if isinstance(item, tuple) else item
        batch = self._assemble(item)
        with self._cuda.relaxed():
            if upload is None or not upload.data.same_as(data):
                del upload
                self._uploads.release()
                upload = self._uploads.start(self._pins.hold(data))
            upload.hand_over()
            rebuild = TensorMapper(upload.counterpart, self._cuda.move)
            try:
                moved = rebuild(batch)
            finally:
                if rebuild.opaque:
                    self._loans.lend(data, self._pins.hold(data))
        origin = info_of(batch)
        return moved if origin is None else attach_info(moved, origin)

    def close(self) -> None:
        """It does not wait for the device."""
        if os.getpid() == self._pid:
            _close(self._ahead, self._uploads, self._loans, self._pins)

    def _take_ahead(self) -> Upload | None:
        try:
            return self._ahead.pop()
        except IndexError:
            return None

    def _look_ahead(self) -> None:
        self._uploads.release()
        data = self._session.peek()
        # A copy from memory that is not pinned would hold up the batch in hand.
        if data is not None and (hold := self._pins.hold(data)).registration is not None:
            self._ahead[:] = [self._uploads.start(hold)]


class _Pass(Iterator[Any]):
    """It is no generator, because a KeyboardInterrupt would end one."""

    def __init__(self, mover: Mover, items: Iterator[Any]) -> None:
        self._mover = mover
        self._items = items

    def __next__(self) -> Any:
        return self._mover.next(self._items)


def _tensor_fields(session: Session, output: Sequence[Any] | None) -> list[int]:
    return [
        place
        for place, (name, _, _, kind) in enumerate(session.fields)
        if kind == "tensor" and (output is None or name in output)
    ]


def _close(ahead: list[Upload], uploads: Uploads, loans: DeferredRelease, pins: Pins) -> None:
    ahead.clear()
    uploads.close()
    loans.close()
    pins.clear()
