"""A loader's queues. One stays open between passes if opening it costs an `import torch` or a scan."""

import contextlib
import importlib
import json
import math
import multiprocessing
import os
import sys
import threading
import weakref
from collections import deque
from typing import Any, BinaryIO

import torch
from torch.utils.data import IterableDataset

from ..._client import MAX_CAPACITY, BatchData, Session
from ..._gpu import cuda
from ..._gpu.cleanup import when_collected
from ..._gpu.pinning import PinnedRing
from ..._shared.errors import Error, warn
from ..._trainer.handover import wait_for
from ..._trainer.python_queue import PythonQueue, WorkerHistory
from .._workers.config import WorkerConfig
from .._workers.job import PASS_HEADER, TorchJob
from .folder import NativeFolder
from .options import Options

# Loading the code of forked workers takes as long as a fork, so the first pass should not wait for it.
with contextlib.suppress(ImportError):
    importlib.import_module("stoker._workers.snapshot")

_DRAIN_SECONDS = 5.0
_MIN_TIMEOUT = 0.1
_PINNED_CAPACITY = 10
"""A pinned batch keeps its lease for some steps after it is dropped, and leases get half of the ring."""


def _forks(loader: Any) -> bool:
    """Whether the workers are to be forked. A program's own choice of a start method counts, as in torch."""
    if loader.multiprocessing_context is not None:
        return bool(loader.multiprocessing_context.get_start_method() == "fork")
    # From Python 3.14 "forkserver" is the default, so it does not show that the program has chosen it.
    chosen = ("spawn",) if sys.version_info >= (3, 14) else ("spawn", "forkserver")
    return multiprocessing.get_start_method(allow_none=True) not in chosen


class QueueOptions:
    """What a queue is opened with. The queue can serve any later pass whose options have an equal `key`."""

    def __init__(self, loader: Any, options: Options) -> None:
        self.depth = loader.num_workers * loader.prefetch_factor
        self.skip_among = len(loader.dataset) if options.on_error == "skip" else None
        self.pinned = bool(loader.pin_memory) and cuda.Cuda.count() > 0
        self.forks = _forks(loader)
        self.native = bool(options.native)
        self.persistent = bool(loader.persistent_workers)
        spec = {
            "workers": loader.num_workers,
            "timeout": max(options.timeout, _MIN_TIMEOUT) if options.timeout else math.inf,
            **options.recovery(),
        }
        process = (os.getpid(), os.getcwd(), *sys.path)
        self.key = (spec, self.depth, self.skip_among, self.pinned, self.forks, self.native, process)
        size = loader.batch_size or 1
        if isinstance(loader.dataset, IterableDataset):
            # torch cuts an iterable's batches with the batch sampler, whose size a program may have changed.
            size = getattr(loader.batch_sampler, "batch_size", size)
        self.spec = {**spec, "batch_size": size}


class Queue:
    """An open queue of native workers for the folder. `TorchQueue` extends it for Python workers."""

    def __init__(self, session: Session, options: QueueOptions, folder: NativeFolder | None = None) -> None:
        self.session = session
        self.options = options
        self.folder = folder
        self.depth = min(options.depth, session.capacity)
        self.pinned = PinnedRing(cuda.Cuda()) if options.pinned else None
        if self.pinned:
            when_collected(self, self.pinned.close)
        self.killed = False
        self.abandoned_epoch: int | None = None

    @property
    def is_reusable(self) -> bool:
        """Whether the queue is worth keeping when its pass has ended."""
        return True

    def drain(self) -> None:
        """Prepares for another pass. Raises Error if the queue or its daemon has ended since the last."""
        wait_for(self.session.await_room)

    def unpack(self, data: BatchData) -> Any:
        """Returns a tuple of one batch, a Failure, or None for the end of a lane."""
        return ([torch.from_numpy(array) for array in data.values()],)


class TorchQueue(Queue):
    """A queue of Python workers. Only fresh ones can be given another config for each pass."""

    _job_file: BinaryIO | None = None

    def __init__(self, config: WorkerConfig, options: QueueOptions, history: WorkerHistory) -> None:
        # Leases get half of the ring, and the pending tickets need the other half.
        capacity = max(2 * options.depth + 2, _PINNED_CAPACITY if options.pinned else 0)
        spec = {**options.spec, "capacity": min(capacity, MAX_CAPACITY)}
        job = TorchJob(config, options.skip_among, options.native)
        self._queue = PythonQueue(Session, job, spec, history=history, forks=options.forks)
        self._serial = config.serial
        super().__init__(self._queue.session, options)

    @property
    def is_reusable(self) -> bool:
        return self.options.persistent or not self._queue.forked

    def can_use(self, config: WorkerConfig) -> bool:
        return config.serial == self._serial or not self._queue.forked

    def pass_header(self, config: WorkerConfig, base_seed: int, shared_seed: int) -> bytes:
        """Makes the config available to the workers, and returns the payload that tells them to use it."""
        if config.serial != self._serial:
            file = self._queue.starter.write(TorchJob(config))
            if self._job_file is None:
                self._job_file = file
            else:
                # A worker may yet follow a cancelled ticket to this descriptor, so it must stay a job file.
                with file:
                    os.dup2(file.fileno(), self._job_file.fileno(), inheritable=False)
            self._serial = config.serial
        descriptor = self._job_file.fileno() if self._job_file else -1
        return PASS_HEADER.pack(self._serial, os.getpid(), descriptor, base_seed, shared_seed)

    def drain(self) -> None:
        # A worker that is stuck in an abandoned batch would hold up its lane for ever, so each must answer.
        epoch, self.abandoned_epoch = self.abandoned_epoch, None
        if epoch is not None:
            probes = (([0], 0, 0, lane, b"") for lane in range(self.session.workers))
            # Closing the session ends the wait with an Error.
            deadline = threading.Timer(_DRAIN_SECONDS, self.session.close)
            deadline.start()
            try:
                answers = self.session.prefetch(probes, epoch=epoch)
                wait_for(lambda: deque(answers, maxlen=0))
            finally:
                deadline.cancel()
                deadline.join()
        super().drain()

    def unpack(self, data: BatchData) -> Any:
        return self._queue.unpack(data)

    def __del__(self) -> None:
        # An iterator that is collected in one cycle with its queue still hands the queue back.
        self.killed = True
        if self._job_file:
            self._job_file.close()


class QueuePool:
    """Lends a queue to each live iterator of one loader. A copy of the pool starts empty."""

    def __init__(self) -> None:
        self._idle: dict[type[Queue], Any] = {}
        """At most one queue of each class. A prepared loader may need both by turns."""
        self._refused: NativeFolder | None = None
        self._announced = False
        self.history = WorkerHistory()
        self._latest: weakref.ref[Queue] | None = None
        self._latest_status: dict[str, Any] | None = None
        self.fell_back = False
        """Whether Python has taken over from native ops, whose random draws are different."""

    def __reduce__(self) -> tuple[Any, ...]:
        return QueuePool, ()

    def borrow_python(self, config: WorkerConfig, options: QueueOptions) -> TorchQueue:
        """Returns the idle queue of Python workers if it fits, and else a new one."""
        if TorchQueue in self._idle and not self._idle[TorchQueue].can_use(config):
            self._idle.pop(TorchQueue).session.close()
        queue: TorchQueue = self._take_idle(TorchQueue, options) or TorchQueue(config, options, self.history)
        self._latest = weakref.ref(queue)
        return queue

    def borrow_native(self, folder: NativeFolder, options: QueueOptions) -> Queue | None:
        """Returns None if native workers would not give exactly the folder's samples."""
        if folder == self._refused:
            return None
        idle: Queue | None = self._take_idle(Queue, options)
        if idle and idle.folder == folder:
            self._latest = weakref.ref(idle)
            return idle
        session = folder.open({**options.spec, "capacity": _PINNED_CAPACITY if options.pinned else None})
        if session is None:
            self._refused = folder
            return None
        if not self._announced:
            self._announced = True
            names = ", ".join(op["op"] for op in folder.ops)
            warn(f"{folder.root} runs on native ops ({names}); native=False keeps it in Python")
        queue = Queue(session, options, folder)
        self._latest = weakref.ref(queue)
        return queue

    def accepts(self, folder: NativeFolder) -> bool:
        """Returns whether native workers give exactly the folder's samples. It may open a queue to tell."""
        latest = self._latest() if self._latest else None
        if folder == self._refused or (latest and latest.folder == folder):
            return folder != self._refused
        return folder.open({"workers": 1, "batch_size": 1}) is not None

    def latest_status(self) -> dict[str, Any] | None:
        """Returns the status of the queue that was lent last, as it is now or was when it was closed."""
        if self._latest and (queue := self._latest()):
            with contextlib.suppress(Error):
                self._latest_status = json.loads(queue.session.stats())
        return self._latest_status

    def fall_back(self, folder: NativeFolder | None) -> None:
        """Keeps the folder in Python from here on."""
        self._refused, self.fell_back = folder, True

    def give_back(self, queue: Queue) -> None:
        """Cancels the queue's tickets and keeps it for the next pass, or else ends its workers."""
        if queue.killed:
            return
        queue.session.cancel()
        if queue.is_reusable:
            self._idle[type(queue)] = queue
        else:
            # The caller may hold the pass's last batch, so nothing here may run a signal handler.
            queue.session.close()
            status, warnings = queue.session.take_last_messages()
            self._latest_status = json.loads(status) if status else self._latest_status
            for text in warnings:
                warn(text)

    def close_idle(self) -> None:
        while self._idle:
            self._idle.popitem()[1].session.close()

    def _take_idle(self, kind: type[Queue], options: QueueOptions) -> Any:
        queue = self._idle.pop(kind, None)
        if queue is None or queue.killed or queue.options.key != options.key:
            return None
        try:
            queue.drain()
        except Error:
            return None
        return queue
