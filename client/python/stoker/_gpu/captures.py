"""Keeps Stoker's waits for whole devices apart from the captures of CUDA graphs.

Such a wait invalidates every capture on its device, whichever thread makes it and in every capture mode. CUDA
has no call that says whether any stream is capturing, so torch's graph classes are made to report it. That is
done on import, since a capture may be under way when a loader opens.
"""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

_RECHECK_SECONDS = 1.0
"""A graph that is collected in the middle of its capture wakes nobody."""

_changed = threading.Condition()
_capturing: weakref.WeakSet[Any] = weakref.WeakSet()
_excluded = False


@contextlib.contextmanager
def excluded() -> Iterator[None]:
    """Waits until no graph is being captured, and makes new captures wait. Only one thread may use it."""
    global _excluded
    with _changed:
        while _capturing:
            _changed.wait(_RECHECK_SECONDS)
        _excluded = True
    try:
        yield
    finally:
        with _changed:
            _excluded = False
            _changed.notify_all()


def watch(graph_class: type) -> None:
    """Makes the class's captures known to `excluded`."""
    wrappers = {"capture_begin": _beginning, "capture_end": _ending, "capture_end_pre": _ending}
    for name, wrap in wrappers.items():
        if hasattr(graph_class, name):
            setattr(graph_class, name, wrap(getattr(graph_class, name)))


def _beginning(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def begin(graph: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            with _changed:
                _capturing.add(graph)
                # torch.cuda.graph has just waited for the device itself, so this takes little longer.
                _changed.wait_for(lambda: not _excluded)
            return method(graph, *arguments, **keywords)
        except BaseException:
            _forget(graph)
            raise

    return begin


def _ending(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def end(graph: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return method(graph, *arguments, **keywords)
        finally:
            _forget(graph)

    return end


def _forget(graph: Any) -> None:
    with _changed:
        _capturing.discard(graph)
        _changed.notify_all()


watch(torch.cuda.CUDAGraph)
if _portable_graph := getattr(getattr(torch, "accelerator", None), "Graph", None):
    watch(_portable_graph)
