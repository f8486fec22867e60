"""Cleanup that has to wait for a GPU.

A GPU may never finish, as when a collective has lost a peer. So all such waits are left to one daemon thread:
neither a finalizer, nor `close`, nor the interpreter's exit waits for a device.
"""

from __future__ import annotations

import contextlib
import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .cuda import Cuda

POLL_SECONDS = 0.005

# Unlike anything with a lock, a SimpleQueue can be filled from a finalizer.
_jobs: queue.SimpleQueue[tuple[Cuda, Callable[[], None]]] = queue.SimpleQueue()
_starting = threading.Lock()
_thread: threading.Thread | None = None


def start_thread() -> None:
    """Starts the cleanup thread. `in_background` cannot do that itself, since finalizers call it."""
    global _thread
    with _starting:
        if _thread is None or not _thread.is_alive():
            _thread = threading.Thread(target=_serve, name="stoker-release", daemon=True)
            _thread.start()


def in_background(cuda: Cuda, action: Callable[..., None], *arguments: Any) -> None:
    """Queues a call for the cleanup thread. The arguments stay alive until that call has returned."""
    _jobs.put((cuda, functools.partial(action, *arguments)))


def when_collected(owner: object, action: Callable[..., None], *arguments: Any) -> None:
    """Calls the action, which must not wait, once the owner is gone. It keeps the arguments alive until then.

    The action is not called in a forked child, which cannot use CUDA, nor at exit, when the driver cleans up.
    """
    pid = os.getpid()
    finalizer: Any = weakref.finalize(owner, lambda: action(*arguments) if os.getpid() == pid else None)
    finalizer.atexit = False


def _serve() -> None:
    while True:
        _run(*_jobs.get())


def _run(cuda: Cuda, job: Callable[[], None]) -> None:
    # The trainer's own calls report a device's fault.
    with contextlib.suppress(RuntimeError):
        cuda.adopt_thread()
        with cuda.relaxed():
            job()
