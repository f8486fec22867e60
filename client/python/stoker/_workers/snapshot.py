"""The program of a snapshot, which is a copy of the trainer that becomes a queue's template."""

import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Mapping
from typing import Any

from .. import _worker
from .._shared.errors import worker_warnings
from .._shared.libraries import imported
from .._shared.pickling.classes import worker_classes
from . import fork_refusal
from .module_record import ModuleRecord
from .template import Runner, open_job

_TIMER_SIGNALS = (signal.SIGALRM, signal.SIGPROF, signal.SIGVTALRM)
"""A dataset may set a timer, and rely on a handler that the program has installed for it."""


def run_snapshot(job: Any, modules: int, environment: Mapping[str, str], socket: int, trainer: int) -> int:
    """Runs in the child, just after the fork. Returns the exit code."""
    # A collection would finalize the trainer's garbage a second time, and copy every page that it visits.
    gc.freeze()
    worker_classes.inherit_all()
    worker_warnings.clear()
    _drop_signal_handlers()
    _detach_input()
    _renew_output()
    os.environ.update(environment)
    if torch := imported("torch"):
        torch.set_num_threads(1)

    def open_inherited_job(opening: _worker.Opening) -> Runner | str:
        fork_refusal.stack_file = opening.stack_file
        return open_job(lambda: job, ModuleRecord(modules), opening)

    return _worker.serve_snapshot(open_inherited_job, socket, trainer)


def _drop_signal_handlers() -> None:
    """Removes the trainer's handlers. One that saves a checkpoint must not run in a dataset's child."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if number == signal.SIGCHLD or (callable(signal.getsignal(number)) and number not in _TIMER_SIGNALS):
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


def _detach_input() -> None:
    """Points standard input at /dev/null.

    If it was closed, its number may now be that of a file. Such a file is not inheritable, and is left alone.
    """
    with contextlib.suppress(OSError):
        if os.get_inheritable(0):
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), 0)


def _renew_output() -> None:
    """Gives the streams new buffers and locks, since another thread may have been writing at the fork."""
    for stream in (sys.__stdout__, sys.__stderr__, sys.stdout, sys.stderr):
        if type(stream) is io.TextIOWrapper and not stream.closed:
            if type(buffer := stream.buffer) is io.BufferedWriter:
                io.BufferedWriter.__init__(buffer, buffer.raw)
            stream.reconfigure(line_buffering=True)
