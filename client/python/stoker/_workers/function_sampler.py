"""Samples which Python function a worker is in, so that `status` can name the one that takes the most time.

A thread does this. A timer's signal would interrupt the dataset's system calls, and a profiler would slow it.
"""

import _thread
import collections
import math
import os
import random
import signal
import sys
import time
from types import CodeType

from .. import _worker
from .._shared.errors import utf8
from .._shared.libraries import is_library

NATIVE_IMAGE_CODE = "Stoker's image code"

_SECONDS_BEFORE_START = 0.1
"""A worker that ends sooner, as in a very short pass, never pays for the thread."""
_MEAN_INTERVAL = 0.06
_IDLE_SAMPLES_BEFORE_PAUSE = 16
"""After this many samples in a row outside a batch, the thread sleeps until the next batch begins."""
_SHORTEST_SWITCH_INTERVAL = 2e-5

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_IMAGE_CODE = os.path.join(os.path.dirname(__file__), "pillow", "")
_COMPREHENSIONS = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
_ENTRY_POINTS = ("__call__", "__getitem__", "__getitems__", "__iter__", "forward", "make_params", "transform")


def _describe(code: CodeType) -> str:
    name = getattr(code, "co_qualname", code.co_name)
    return utf8(f"{name} ({os.path.basename(code.co_filename)[-40:]}:{code.co_firstlineno})")


def function_to_report(stack: list[CodeType]) -> str:
    """Names the innermost function that is the user's, or a transform's or a dataset's entry point.

    Failing that, it names the outermost function of a library. The stack starts with the innermost.
    """
    outermost = None
    for code in stack:
        path = code.co_filename
        if path.startswith(_IMAGE_CODE):
            return NATIVE_IMAGE_CODE
        if not path.startswith((_PACKAGE, "<frozen")) and code.co_name not in _COMPREHENSIONS:
            if not is_library(path) or (code.co_name in _ENTRY_POINTS and "/PIL/" not in path):
                return _describe(code)
            outermost = code
    return _describe(outermost) if outermost else ""


class FunctionSampler:
    """Samples the thread that makes it. `root` is the code of the function that makes each batch."""

    def __init__(self, root: CodeType) -> None:
        self._root = root
        self._stack = _worker.StackReader()
        self._threads_before = _thread._count()
        self._switch_interval = self._usual_switch_interval = sys.getswitchinterval()
        self._start_time: float | None = time.monotonic() + _SECONDS_BEFORE_START
        # Each batch releases this lock, so the thread gets it only if one has begun since it last did.
        self._batch_has_begun = _thread.allocate_lock()

    def before_batch(self) -> None:
        if self._batch_has_begun.locked():
            self._batch_has_begun.release()
        if self._start_time is None or time.monotonic() < self._start_time:
            return
        self._start_time = None
        # The thread inherits this mask, so that every signal goes to the threads that expect it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            _thread.start_new_thread(self._run, ())
        except RuntimeError:
            pass  # At the limit of threads, the worker goes on without names.
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _adapt_switch_interval(self, lateness: float) -> None:
        """Sets Python's switch interval, given how long the sampler has lately had to wait for the GIL.

        The sampler asks for the GIL after each switch interval. With the usual one, samples would gather at
        the calls that release the GIL. A short one wastes time during a long call that holds the GIL, or if
        the dataset has threads of its own.
        """
        if sys.getswitchinterval() != self._switch_interval:
            self._usual_switch_interval = sys.getswitchinterval()
        is_alone = _thread._count() <= self._threads_before + 1
        wanted = max(lateness / 4, _SHORTEST_SWITCH_INTERVAL) if is_alone else math.inf
        # Python keeps whole microseconds, and rounds down.
        sys.setswitchinterval(min(wanted, self._usual_switch_interval) + 1e-9)
        self._switch_interval = sys.getswitchinterval()

    def _run(self) -> None:
        _worker.name_sampler_thread()
        # The supervisor charges time to the name that is shown. A call that holds the GIL is seen only when
        # it ends, so `owed` keeps the seconds by which each name has been seen for longer than shown.
        owed: dict[str, float] = collections.defaultdict(float)
        shown, last, lateness = "", time.monotonic(), 0.0
        jitter = random.Random(0)
        idle_samples = 0
        while True:
            if idle_samples == _IDLE_SAMPLES_BEFORE_PAUSE:
                self._batch_has_begun.acquire()
                idle_samples, last = 0, time.monotonic()
            # The uneven interval keeps the samples out of step with a dataset's rhythm.
            time.sleep(interval := _MEAN_INTERVAL * (0.5 + jitter.random()))
            stack = self._stack.read(self._root)
            seen, now = function_to_report(stack), time.monotonic()
            idle_samples = 0 if stack else idle_samples + 1
            lateness = (3 * lateness + now - last - interval) / 4
            self._adapt_switch_interval(lateness)
            owed[seen] += now - last
            owed[shown] -= now - last
            shown, last = max(owed, key=lambda name: (owed[name], name == seen)), now
            _worker.show_function(shown)
