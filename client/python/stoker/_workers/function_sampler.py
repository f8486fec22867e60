"""Samples which Python function a worker is in, so that `status` can name the one that takes the most time.

A thread does this. A timer's signal would interrupt the dataset's system calls, and a profiler would slow it.
"""

import _thread
import collections
import os
import random
import signal
import sys
import time
from types import CodeType, FrameType

from .. import _worker
from .._shared.errors import utf8
from .._shared.libraries import is_library

NATIVE_IMAGE_CODE = "Stoker's image code"

_SECONDS_BEFORE_START = 0.1
"""A worker that ends sooner, as in a very short pass, never pays for the thread."""
_MEAN_INTERVAL = 0.04
_SHORTEST_SWITCH_INTERVAL = 2e-5

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_IMAGE_CODE = os.path.join(os.path.dirname(__file__), "pillow", "")
_ENTRY_POINTS = ("__call__", "__getitem__", "__getitems__", "__iter__", "forward", "make_params", "transform")


def _describe(frame: FrameType) -> str:
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    if code.co_name in _ENTRY_POINTS and code.co_varnames[:1] == ("self",):
        # The object's own class says more than the base that defines the method.
        name = f"{type(frame.f_locals.get('self')).__name__}.{code.co_name}"
    return utf8(f"{name} ({os.path.basename(code.co_filename)[-40:]}:{code.co_firstlineno})")


def blame(frame: FrameType | None, root: CodeType) -> str:
    """Names the innermost function that is the user's, or a transform's or a dataset's entry point.

    Failing that, it names the outermost function of a library. The name is empty outside a call of `root`.
    """
    name, outermost = "", None
    while frame is not None and frame.f_code is not root:
        code = frame.f_code
        path = code.co_filename
        if name or code.co_name in ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>"):
            pass
        elif path.startswith(_IMAGE_CODE) and code.co_name != "read_for_collation":
            name = NATIVE_IMAGE_CODE
        elif not path.startswith((_PACKAGE, "<frozen")):
            outermost = frame
            if not is_library(path) or (code.co_name in _ENTRY_POINTS and "/PIL/" not in path):
                name = _describe(frame)
        frame = frame.f_back
    return "" if frame is None else name or (_describe(outermost) if outermost else "")


class FunctionSampler:
    """`root` is the code of the function within which the calling thread makes each batch."""

    def __init__(self, root: CodeType) -> None:
        self._root = root
        self._thread = _thread.get_ident()
        self._start_time: float | None = time.monotonic() + _SECONDS_BEFORE_START

    def before_batch(self) -> None:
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

    def _sample(self, lateness: float) -> str:
        """`lateness` is how long the sampler has lately had to wait for the GIL."""
        frames = sys._current_frames()
        alone, frame = len(frames) <= 2, frames.get(self._thread)
        # This thread's own frame would form a cycle with the dict.
        frames.clear()
        # The sampler asks for the GIL after each switch interval. With the usual one, samples would gather at
        # the calls that release the GIL. A short one wastes time during a long call that holds the GIL, or
        # if the dataset has threads of its own.
        usual = self._usual_switch_interval
        sys.setswitchinterval(min(max(lateness / 4, _SHORTEST_SWITCH_INTERVAL), usual) if alone else usual)
        return blame(frame, self._root)

    def _run(self) -> None:
        _worker.name_sampler_thread()
        self._usual_switch_interval = sys.getswitchinterval()
        # The supervisor charges time to the name that is shown. A call that holds the GIL is seen only when
        # it ends, so each name is shown for as long as it is owed.
        owed: dict[str, float] = collections.defaultdict(float)
        shown, last, lateness = "", time.monotonic(), 0.0
        jitter = random.Random(0)
        while True:
            # The uneven interval keeps the samples out of step with a dataset's rhythm.
            time.sleep(interval := _MEAN_INTERVAL * (0.5 + jitter.random()))
            now = time.monotonic()
            lateness = (3 * lateness + now - last - interval) / 4
            seen = self._sample(lateness)
            owed[seen] += now - last
            owed[shown] -= now - last
            shown, last = max(owed, key=lambda name: (owed[name], name == seen)), now
            _worker.show_function(shown)
