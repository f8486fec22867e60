"""The program of a snapshot, which is a copy of the trainer that becomes a queue's template."""

import gc
import io
import os
import signal
import sys
from collections.abc import Mapping
from typing import Any

from .. import _worker
from .._shared.classes import worker_classes
from .._shared.errors import worker_warnings
from .._shared.libraries import imported
from . import fork_refusal
from .module_record import ModuleRecord
from .template import Runner, open_job

_TRAINERS_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD)


def run_snapshot(job: Any, modules: int, environment: Mapping[str, str], socket: int, trainer: int) -> int:
    """Runs in the child, just after the fork. Returns the exit code."""
    # A collection would finalize the trainer's garbage a second time, and copy every page that it visits.
    gc.freeze()
    worker_classes.inherit_all()
    worker_warnings.clear()
    _drop_signal_handlers()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.closed:
        sys.stdout.reconfigure(line_buffering=True)
    os.environ.update(environment)
    if torch := imported("torch"):
        torch.set_num_threads(1)

    def open_inherited_job(opening: _worker.Opening) -> Runner | str:
        fork_refusal.stack_file = opening.stack_file
        return open_job(lambda: job, ModuleRecord(modules), opening)

    return _worker.serve_snapshot(open_inherited_job, socket, trainer)


def _drop_signal_handlers() -> None:
    """A handler that saves a checkpoint, for example, must not run in a process that the dataset starts."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in _TRAINERS_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
