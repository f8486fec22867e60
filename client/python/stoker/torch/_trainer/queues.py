"""A loader's queues. One stays open between passes, since opening costs an `import torch` or a scan."""

from __future__ import annotations

import os
import threading
from collections import deque
from typing import Any, TypeVar

import torch

from ..._client import BatchData, Session
from ..._gpu import cuda
from ..._gpu.cleanup import when_collected
from ..._gpu.pinning import PinnedRing
from ..._shared.errors import Error, SpecError
from ..._shared.job_file import write_job
from ..._trainer.handover import wait_for
from ..._trainer.passes import OrderedPass
from ..._trainer.python_queue import ModuleFile, PythonQueue
from .._workers.job import Header, Recipe, TorchJob
from .folder import Folder, log
from .options import Options

_DRAIN_SECONDS = 5.0
_MOST_CAPACITY = 4096
_PINNED_CAPACITY = 10
"""A pinned batch keeps its lease for some steps after it is dropped, and leases get half of the ring."""


class Queue:
    def __init__(self, session: Session, options: Options) -> None:
        self.session = session
        self.options = options
        self.depth = min(options.depth, session.capacity)
        self.pinned = PinnedRing(cuda.Cuda()) if options.pinned else None
        if self.pinned:
            when_collected(self, self.pinned.close)
        self.killed = False
        self.abandoned: int | None = None
        """The epoch of a pass that was left with tickets pending."""

    def drain(self) -> None:
        """Makes ready for another pass. Raises Error if the queue cannot serve one."""
        # The queue may have been killed, or its daemon stopped, since the last pass.
        wait_for(self.session.await_room)

    def unpack(self, data: BatchData) -> Any:
        """A tuple of one batch, a Failure, or None for the end of a lane."""
        raise NotImplementedError


class NativeQueue(Queue):
    def __init__(self, folder: Folder, options: Options) -> None:
        capacity = _PINNED_CAPACITY if options.pinned else None
        super().__init__(Session({**folder.spec(), **options.spec(), "capacity": capacity}), options)
        self.folder = folder

    def unpack(self, data: BatchData) -> Any:
        return ([torch.from_numpy(array) for array in data.values()],)


class TorchQueue(Queue):
    """Python workers, to which another recipe can be sent."""

    def __init__(self, recipe: Recipe, options: Options, modules: ModuleFile) -> None:
        # Leases get half of the ring, and the pending tickets need the other half.
        capacity = max(2 * options.depth + 2, _PINNED_CAPACITY if options.pinned else 0)
        spec = {**options.spec(), "capacity": min(capacity, _MOST_CAPACITY)}
        self._queue = PythonQueue(Session, TorchJob(recipe, options.skip_among), spec, modules=modules)
        super().__init__(self._queue.session, options)
        self._serial = recipe.serial
        self._shipment: Any = None

    def load(self, recipe: Recipe) -> None:
        if recipe.serial == self._serial:
            return
        shipment = write_job(TorchJob(recipe), self._queue.classes)
        if self._shipment is None:
            self._shipment = shipment
        else:
            # A worker may yet follow a cancelled ticket to this descriptor, so it never means anything else.
            with shipment:
                os.dup2(shipment.fileno(), self._shipment.fileno(), inheritable=False)
        self._serial = recipe.serial

    def drain(self) -> None:
        """A worker that never finishes an abandoned batch would hold up its lane for ever."""
        epoch, self.abandoned = self.abandoned, None
        if epoch is not None:
            probe = {"ids": [0], "epoch": epoch, "step": 0, "position": 0}
            probes = ({**probe, "lane": lane} for lane in range(self.session.workers))
            # Closing ends the wait, with an Error.
            deadline = threading.Timer(_DRAIN_SECONDS, self.session.close)
            deadline.start()
            try:
                answers = OrderedPass(self.session, probes)
                wait_for(lambda: deque(answers, maxlen=0))
            finally:
                deadline.cancel()
                deadline.join()
        super().drain()

    def header(self, base_seed: int, shared_seed: int) -> bytes:
        descriptor = self._shipment.fileno() if self._shipment else -1
        return Header(self._serial, os.getpid(), descriptor, base_seed, shared_seed).pack()

    def unpack(self, data: BatchData) -> Any:
        return self._queue.unpack(data)

    def __del__(self) -> None:
        # An iterator that is collected in one cycle with its queue hands the queue back all the same.
        self.killed = True
        if shipment := getattr(self, "_shipment", None):
            shipment.close()


_Kind = TypeVar("_Kind", bound=Queue)


class Workers:
    """Lends a queue to each live iterator of one loader. A copy of it starts with none."""

    def __init__(self) -> None:
        self._idle: list[Queue] = []
        """At most one of each kind. A prepared loader may need both by turns."""
        self._refused: Folder | None = None
        self._announced = False
        self._modules = ModuleFile()
        self.fell_back = False
        """Whether Python has taken over from native ops, whose draws are others."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, ()

    def python(self, recipe: Recipe, options: Options) -> TorchQueue:
        queue = self._take_idle(TorchQueue, options)
        if queue is None:
            return TorchQueue(recipe, options, self._modules)
        queue.load(recipe)
        return queue

    def native(self, folder: Folder, options: Options) -> NativeQueue | None:
        """None where native workers would not give exactly the folder's samples."""
        if folder == self._refused:
            return None
        idle = self._take_idle(NativeQueue, options)
        if idle is not None and idle.folder == folder:
            return idle
        queue = _open_native(folder, options)
        if queue is None:
            self._refused = folder
        elif not self._announced:
            self._announced = True
            names = ", ".join(op["op"] for op in folder.ops)
            log.warning(
                "stoker: %s runs on native ops (%s); native=False keeps it in Python", folder.root, names
            )
        return queue

    def fall_back(self, folder: Folder | None) -> None:
        """The folder runs in Python from now on."""
        self._refused = folder
        self.fell_back = True

    def keep(self, queue: Queue) -> None:
        if not queue.killed:
            queue.session.cancel()
            self._idle = [queue, *(other for other in self._idle if type(other) is not type(queue))]

    def _take_idle(self, kind: type[_Kind], options: Options) -> _Kind | None:
        queue = next((each for each in self._idle if isinstance(each, kind)), None)
        self._idle = [other for other in self._idle if other is not queue]
        if queue is None or queue.killed or queue.options != options:
            return None
        try:
            queue.drain()
        except Error:
            return None
        return queue


def _open_native(folder: Folder, options: Options) -> NativeQueue | None:
    if not folder.is_as_on_disk():
        return None
    try:
        queue = NativeQueue(folder, options)
    except SpecError:
        return None
    return queue if folder.is_served_by(queue.session) else None
