"""A pass over a generator that runs in a thread of the trainer's process."""

import itertools
import os
import queue
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .._client import LoaderLock
from .._shared.errors import QueueKilled, StillWaiting, Warnings
from .._shared.frameworks import Convert
from .._trainer.handover import NO_COMMIT, BatchIterator, Offer
from .._workers.generator_job import Arrays, GeneratorJob
from .generator_worker import KILLED

_POLL_SECONDS = 0.05

_End = Callable[[], Exception]
"""Makes the exception that ends a pass. Every later read raises a new one."""


def _killed(reason: str, what: str, item: int, stack: str) -> _End:
    text = f"{KILLED}\nqueue killed: {what}\n{stack}"
    return partial(QueueKilled, text, reason, os.getpid(), None, item, stack)


class _Producer(threading.Thread):
    """Puts batches into `results`, and then an _End. It never keeps its pass alive."""

    def __init__(self, job: GeneratorJob, warnings: Warnings, capacity: int) -> None:
        super().__init__(name="stoker-generator", daemon=True)
        self._job = job
        self._warnings = warnings
        self._capacity = capacity
        self._stopped = False
        self.item = 0
        """The index of the item that the generator is working on."""
        self.results: queue.SimpleQueue[Arrays | _End] = queue.SimpleQueue()
        self.taken: queue.SimpleQueue[None] = queue.SimpleQueue()
        """Gets an entry for each batch that is taken. Unlike a semaphore, it is safe in a finalizer."""

    def run(self) -> None:
        try:
            items = self._read_items()
            for made in itertools.count(1):
                rows = list(itertools.islice(items, self._job.rows))
                batch = None if self._stopped else self._job.make_batch(rows, self._warnings.log, copy=True)
                if batch is None:
                    break
                self.results.put(batch)
                if made >= self._capacity:
                    self.taken.get()
            self.results.put(StopIteration)
        except BaseException as error:
            what = f"the generator failed on item {self.item}: {type(error).__name__}: {error}"
            self.results.put(_killed("sample_error", what, self.item, traceback.format_exc()))

    def _read_items(self) -> Iterator[Any]:
        for item in self._job.reader():
            yield item
            if self._stopped:
                return
            self.item += 1

    def stop(self) -> None:
        """Makes the thread end before it asks the generator for another item."""
        self._stopped = True
        self.taken.put(None)


class ThreadPass(BatchIterator):
    """Starts a thread, which ends at the generator's next item once this iterator is dropped."""

    def __init__(self, job: GeneratorJob, convert: Convert, warnings: Warnings, options: dict[str, Any]):
        self._stoker_lock = LoaderLock()
        self._convert = convert
        self._timeout = options["timeout"]
        self._end: _End | None = None
        self._awaited_item = 0
        self._seconds_waited = 0.0
        self._producer = _Producer(job, warnings, options["capacity"])
        weakref.finalize(self, self._producer.stop)
        self._producer.start()

    def _prepare(self) -> Offer:
        result = self._end or self._wait()
        if not isinstance(result, list):
            self._end = result
            raise result()
        self._seconds_waited = 0.0
        self._producer.taken.put(None)
        batch = [
            self._convert(array, False, f"field {field}") if array.dtype.kind in "biufc" else array
            for field, array in enumerate(result)
        ]
        return batch, NO_COMMIT

    def _wait(self) -> Arrays | _End:
        """Returns the producer's next result, or raises StillWaiting if a short wait does not bring it."""
        item, before = self._producer.item, time.monotonic()
        if item != self._awaited_item:
            self._awaited_item, self._seconds_waited = item, 0.0
        if self._seconds_waited >= self._timeout and self._producer.results.empty():
            frame = sys._current_frames().get(self._producer.ident or 0)
            stack = "".join(traceback.format_stack(frame)) if frame else ""
            self._producer.stop()
            what = f"the generator made no progress for {self._timeout:g} s on item {item}."
            advice = "Raise timeout if it is only slow."
            return _killed("timeout", f"{what} {advice}", item, f"Stack (most recent call last):\n{stack}")
        try:
            return self._producer.results.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            # A much longer wait means that the whole process was suspended, and that time is not counted.
            self._seconds_waited += min(time.monotonic() - before, 2 * _POLL_SECONDS)
        raise StillWaiting
