"""Gives the worker objects and the error texts that code written for torch's loader expects."""

import contextlib
import math
import os
import signal
import time
import weakref
from collections.abc import Callable

from ..._client import Session, is_alive
from ..._shared.errors import Error, QueueKilled

_POLL_SECONDS = 0.005


class WorkerList:
    """What an iterator knows of its workers. The objects that stand for them may outlive the iterator."""

    def __init__(self, shutdown: Callable[[], None]) -> None:
        self.pids: list[int] = []
        self.failed = False
        self.shutdown = weakref.WeakMethod(shutdown)

    def update(self, session: Session) -> None:
        with contextlib.suppress(Error):
            self.pids = session.worker_pids()


class WorkerProcess:
    """Stands for the multiprocessing.Process of one of torch's workers."""

    daemon = True

    def __init__(self, pid: int, workers: WorkerList) -> None:
        self.pid = pid
        self._workers = workers

    @property
    def exitcode(self) -> int | None:
        """None while it runs, 1 if it was replaced or its queue was killed, and otherwise 0."""
        return None if self.is_alive() else int(self._workers.failed or self.pid not in self._workers.pids)

    def is_alive(self) -> bool:
        return is_alive(self.pid)

    def join(self, timeout: float | None = None) -> None:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def terminate(self) -> None:
        """Ends all the workers, since the end of one alone would count as a fault."""
        if shutdown := self._workers.shutdown():
            shutdown()

    def kill(self) -> None:
        if self.is_alive():
            os.kill(self.pid, signal.SIGKILL)


def add_torch_wording(error: QueueKilled, timeout: float) -> None:
    """Adds to the message what torch says of the same fault, since programs match that text."""
    if error.reason == "timeout":
        wording = f"DataLoader timed out after {timeout} seconds"
    elif error.reason in ("worker_died", "out_of_memory") and error.pid is not None:
        wording = f"DataLoader worker (pid(s) {error.pid}) exited unexpectedly"
        if error.signal is not None:
            wording += (
                f"; DataLoader worker (pid {error.pid}) is killed by signal: {signal.strsignal(error.signal)}"
            )
    else:
        return
    summary, gap, traceback = str(error).partition("\n\n")
    error.args = (f"{summary}\n  In torch's words: {wording}.{gap}{traceback}",)
