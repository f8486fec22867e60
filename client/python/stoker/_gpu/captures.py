"""Keeps Stoker from waiting for a whole device while a CUDA graph is being captured.

Such a wait invalidates every capture on its device, whichever thread makes it and in every capture mode. CUDA
has no call that says whether any stream is capturing, so torch's graph classes are made to report it. That is
done on import, since a capture may be under way when a loader opens.
"""

from __future__ import annotations

import contextlib
import functools
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .cleanup import POLL_SECONDS

_capturing: weakref.WeakSet[Any] = weakref.WeakSet()
_device_wait = threading.Lock()


@contextlib.contextmanager
def excluded() -> Iterator[None]:
    """Waits until no graph is being captured, and holds new captures back until the block ends."""
    while True:
        with _device_wait:
            if not _capturing:
                yield
                return
        time.sleep(POLL_SECONDS)


def watch(graph_class: type) -> None:
    """Wraps the class's methods, so that `excluded` knows of its captures."""
    for name in ("capture_begin", "capture_end", "capture_end_pre"):
        if method := getattr(graph_class, name, None):
            setattr(graph_class, name, _reporting(method, begins=name == "capture_begin"))


def _reporting(method: Callable[..., Any], begins: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(graph: Any, *arguments: Any, **keywords: Any) -> Any:
        captures = False
        try:
            if begins:
                _capturing.add(graph)
                # torch.cuda.graph has just waited for the device itself, so this takes little longer.
                with _device_wait:
                    pass
            result = method(graph, *arguments, **keywords)
            captures = begins
            return result
        finally:
            if not captures:
                _capturing.discard(graph)

    return call


watch(torch.cuda.CUDAGraph)
if _portable_graph := getattr(getattr(torch, "accelerator", None), "Graph", None):
    watch(_portable_graph)
